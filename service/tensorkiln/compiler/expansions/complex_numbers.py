"""Carry each complex tensor as two real ones, and join them only where the program returns.

IREE's own complex functions overflow early or fail to link.
Each rewrite takes the parts of its operands and joins its results; the next takes those apart
again, so the joins between them are left unused.
"""

import operator
from collections.abc import Callable, Sequence
from functools import partial

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from tensorkiln.compiler.constants import parts_of
from tensorkiln.compiler.expansions.contractions import CONTRACTIONS
from tensorkiln.compiler.expansions.elementwise import mapped, spread
from tensorkiln.compiler.expansions.formulas import complex_plane as plane
from tensorkiln.compiler.expansions.formulas.complex_plane import Complex, choose
from tensorkiln.compiler.expansions.reductions import accumulates
from tensorkiln.compiler.expansions.retyping import (
    MOVES,
    SCOPES,
    copy_of,
    touching,
)
from tensorkiln.compiler.expansions.terms import Term, element_of, with_element
from tensorkiln.compiler.mlir import before, operations, replace
from tensorkiln.compiler.passes.simplify import simplify
from tensorkiln.compiler.program import Program

_PARTS = {"complex<f32>": "f32", "complex<f64>": "f64"}


def _precedes(a: Complex, b: Complex) -> Term:
    return (a.re < b.re) | (a.re.eq(b.re) & (a.im < b.im))


def _equals(a: Complex, b: Complex) -> Term:
    return a.re.eq(b.re) & a.im.eq(b.im)


def _maximum(a: Complex, b: Complex) -> Complex:
    return choose(_precedes(a, b), b, a)


def _minimum(a: Complex, b: Complex) -> Complex:
    return choose(_precedes(b, a), b, a)


_COMPARISONS: dict[str, Callable[[Complex, Complex], Term]] = {
    "EQ": _equals,
    "NE": lambda a, b: ~_equals(a, b),
    "LT": _precedes,
    "GT": lambda a, b: _precedes(b, a),
    "LE": lambda a, b: _precedes(a, b) | _equals(a, b),
    "GE": lambda a, b: _precedes(b, a) | _equals(a, b),
}
_ARITHMETIC: dict[str, Callable[..., Complex | Term]] = {
    "real": lambda z: z.re,
    "imag": lambda z: z.im,
    "negate": operator.neg,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "maximum": _maximum,
    "minimum": _minimum,
}
_FUNCTIONS: dict[str, Callable[..., Complex]] = {
    "divide": operator.truediv,
    "sign": plane.sign,
    "exponential": plane.exponential,
    "exponential_minus_one": plane.exp_minus_one,
    "log": plane.logarithm,
    "log_plus_one": plane.log_plus_one,
    "sqrt": plane.square_root,
    "rsqrt": plane.reciprocal_square_root,
    "cbrt": plane.cube_root,
    "power": plane.power,
    "sine": plane.sine,
    "cosine": plane.cosine,
    "tan": plane.tangent,
    "tanh": plane.hyperbolic_tangent,
    "logistic": plane.logistic,
    "atan2": plane.arctangent,
}


def split_complex(program: Program) -> None:
    found = touching(program.module, _PARTS.__contains__)
    for op in [op for op in found if not _treats_parts_alike(op.operation.parent.opview)]:
        if op.operation.name in SCOPES and not _treats_parts_alike(op):
            _split_scope(op)
            continue
        with before(op):
            result = _computed(op, op.operation.name.removeprefix("stablehlo."))
            value = result and _joined(result)
        if value is not None:
            replace(op, [value])
    if found:
        simplify(program)


def _computed(op: ir.OpView, name: str) -> Complex | Term | None:
    """None leaves the operation to IREE."""
    if name in _ARITHMETIC:
        return _ARITHMETIC[name](*map(_parts, op.operands))
    if name in _FUNCTIONS:
        return _function(op, _FUNCTIONS[name])
    if op.operation.name in CONTRACTIONS:
        return _converted(_contraction(op), element_of(op.result))
    if op.operation.name in MOVES or op.operation.name in SCOPES:
        return _part_by_part(op)
    match name:
        case "constant" if parts := parts_of(op):
            return Complex(*(Term(stablehlo.constant(part)) for part in parts))
        case "abs":
            z = _parts(op.operand)
            return mapped(op, lambda re, im: abs(Complex(re, im)), z.re, z.im)
        case "compare":
            direction = stablehlo.ComparisonDirectionAttr(op.comparison_direction).value
            return _COMPARISONS[direction](*map(_parts, op.operands))
        case "clamp":
            low, z, high = map(_parts, op.operands)
            low, high = (_spread(bound, z) for bound in (low, high))
            return _minimum(_maximum(z, low), high)
        case "convert":
            return _converted(_parts(op.operand), element_of(op.result))
        case "iota" | "dynamic_iota":
            return _parts(copy_of(op, op.operands, [_part_type(op.result)]).result)
        case "get_dimension_size":
            return Term(copy_of(op, [_parts(op.operand).re.value], [op.result.type]).result)
    return None


def _function(op: ir.OpView, function: Callable[..., Complex]) -> Complex:
    def part(name: str, *scalars: Term) -> Term:
        part: Term = getattr(function(*map(Complex, scalars[::2], scalars[1::2])), name)
        return part

    terms = list(map(Term, _flattened(op.operands)))
    return Complex(*(mapped(op, partial(part, name), *terms) for name in ("re", "im")))


def _contraction(op: ir.OpView) -> Complex:
    def product(left: Term, right: Term) -> Term:
        operands = [left.value, right.value, *op.operands[2:]]
        return Term(copy_of(op, operands, [_part_type(op.result)]).result)

    a, b = map(_parts, op.operands[:2])
    re = product(a.re, b.re) - product(a.im, b.im)
    return Complex(re, product(a.re, b.im) + product(a.im, b.re))


def _treats_parts_alike(op: ir.OpView) -> bool:
    """Whether this is a plain sum or a plain scatter, which are quicker as two than as a pair."""
    name = op.operation.name.removeprefix("stablehlo.")
    if name not in ("reduce", "reduce_window", "scatter") or len(op.results) > 1:
        return False
    body = op.regions[0].blocks[0]
    overwrites = len(body.operations) == 1 and body.operations[0].operands[0] == body.arguments[1]
    return overwrites or accumulates(op, "add")


def _part_by_part(op: ir.OpView) -> Complex:
    def copy(part: int) -> Term:
        operands = [_flattened([x])[part] for x in op.operands]
        made = op.operation.clone()
        for index, operand in enumerate(operands):
            made.operands[index] = operand
        values = [result for inner in operations(made) for result in inner.results]
        for value in (*values, *(x for region in made.regions for x in region.blocks[0].arguments)):
            value.set_type(_part_type(value))
        return Term(made.result)

    return Complex(copy(0), copy(-1))


def _spread(bound: Complex, over: Complex) -> Complex:
    if bound.re.value.type.rank == over.re.value.type.rank:
        return bound
    return Complex(spread(bound.re, over.re), spread(bound.im, over.im))


def _converted(z: Complex, element: str) -> Complex | Term:
    if element in _PARTS:
        return Complex(z.re.to(_PARTS[element]), z.im.to(_PARTS[element]))
    return z.re.to(element)


def _split_scope(op: ir.OpView) -> None:
    """Double the complex operands, results and body parameters of an operation that takes many."""
    with before(op):
        made = copy_of(op, _flattened(op.operands), _flattened_types(op.results))
        results = _regrouped(op.results, made.results)
    for old, new in zip(op.regions, made.regions, strict=True):
        body = old.blocks[0]
        body.append_to(new)
        _split_parameters(body, op)
        *_, terminator = body.operations
        with before(terminator):
            stablehlo.return_(_flattened(terminator.operands))
        terminator.operation.erase()
    replace(op, results)


def _split_parameters(body: ir.Block, op: ir.OpView) -> None:
    old = list(body.arguments)
    if op.operation.name == "stablehlo.sort":  # its parameters come in pairs, one pair an operand
        types = [type_ for type_ in _flattened_types(old[::2]) for _ in range(2)]
        sides = [slice(0, None, 2), slice(1, None, 2)]
    else:
        types, sides = _flattened_types(old), [slice(None)]
    new = [body.add_argument(type_, op.location) for type_ in types]
    with ir.InsertionPoint.at_block_begin(body), op.location:
        for side in sides:
            for parameter, value in zip(old[side], _regrouped(old[side], new[side]), strict=True):
                parameter.replace_all_uses_with(value)
    for _ in old:
        body.erase_argument(0)


def _parts(value: ir.Value) -> Complex:
    if element_of(value) not in _PARTS:
        return Complex(Term(value), Term(value).like(0))
    if isinstance(value, ir.OpResult) and value.owner.operation.name == "stablehlo.complex":
        return Complex(*map(Term, value.owner.operands))
    return Complex(Term(stablehlo.real(value)), Term(stablehlo.imag(value)))


def _joined(result: Complex | Term) -> ir.Value:
    if isinstance(result, Term):
        return result.value
    return stablehlo.complex(result.re.value, result.im.value)


def _part_type(value: ir.Value) -> ir.Type:
    element = element_of(value)
    return with_element(value.type, _PARTS.get(element, element))


def _flattened(values: Sequence[ir.Value]) -> list[ir.Value]:
    flat = []
    for value in values:
        z = _parts(value) if element_of(value) in _PARTS else None
        flat += [z.re.value, z.im.value] if z else [value]
    return flat


def _flattened_types(values: Sequence[ir.Value]) -> list[ir.Type]:
    groups = ([_part_type(x)] * 2 if element_of(x) in _PARTS else [x.type] for x in values)
    return [type_ for group in groups for type_ in group]


def _regrouped(like: Sequence[ir.Value], flat: Sequence[ir.Value]) -> list[ir.Value]:
    parts = iter(flat)
    return [
        stablehlo.complex(next(parts), next(parts)) if element_of(x) in _PARTS else next(parts)
        for x in like
    ]
