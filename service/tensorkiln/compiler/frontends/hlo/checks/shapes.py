"""Declared shapes are the ones computed.

StableHLO's verifier checks most of this after conversion. These are the rules that it never sees,
because XLA aborts on the way or the converter ignores the declared shape, and the commonest slips.
"""

from collections.abc import Callable, Sequence

from tensorkiln.compiler.frontends.hlo.opcodes import BINARY, UNARY
from tensorkiln.compiler.frontends.hlo.rewriting import require_result
from tensorkiln.compiler.frontends.hlo.syntax.shapes import TOKEN, Array, Shape, Tuple, matches
from tensorkiln.compiler.frontends.hlo.syntax.tree import Computation, Instruction, Module

_PARTS = {"c64": "f32", "c128": "f64"}
_RESULT_ELEMENTS = {
    **dict.fromkeys(("abs", "real", "imag"), _PARTS),
    "complex": {part: whole for whole, part in _PARTS.items()},
}


def check_shapes(module: Module) -> None:
    for each in module.instructions():
        if rule := _RULES.get(each.opcode):
            require_result(each, rule(each))


def _elementwise(each: Instruction) -> Shape:
    first, last = each.operands[0].array, each.operands[-1].array
    if not matches(first, last):
        raise each.error(f"needs operands of one shape, not {first} and {last}")
    if each.opcode in ("compare", "is-finite"):
        return first.of("pred")
    if each.opcode in _RESULT_ELEMENTS:
        return first.of(_RESULT_ELEMENTS[each.opcode].get(first.element, first.element))
    return first


def _reshape(each: Instruction) -> Shape:
    source, result = each.operands[0].array, each.array
    if None in result.dims:
        raise each.error(f"cannot give {result}: its result's sizes must be known")
    if None not in source.dims and source.count != result.count:
        raise each.error(
            f"cannot turn the {source.count} elements of {source} "
            f"into the {result.count} of {result}"
        )
    return result.of(source.element)


def _transpose(each: Instruction) -> Shape:
    source, order = each.operands[0].array, each.integers("dimensions")
    if sorted(order) != list(range(source.rank)):
        raise each.error(f"must list each dimension of {source} once, not {order}")
    return Array(source.element, tuple(source.dims[axis] for axis in order))


def _get_tuple_element(each: Instruction) -> Shape:
    source, index = each.operands[0].shape, each.integer("index")
    if not isinstance(source, Tuple) or not 0 <= index < len(source.items):
        raise each.error(f"takes item {index}, which {source} does not have")
    return source.items[index]


def _dimension_size(each: Instruction) -> Shape:
    source, axis = each.operands[0].array, each.integer("dimensions")
    if not 0 <= axis < source.rank:
        raise each.error(f"names dimension {axis}, which {source} does not have")
    return Array("s32") if each.opcode == "get-dimension-size" else source


def result_of_call(each: Instruction, callee: Computation, given: Sequence[Shape]) -> Shape:
    taken = Tuple(tuple(parameter.shape for parameter in callee.parameters))
    if not matches(taken, Tuple(tuple(given))):
        raise each.error(f"passes {Tuple(tuple(given))} to '{callee.name}', which takes {taken}")
    return callee.root.shape


def _call(each: Instruction) -> Shape:
    return result_of_call(each, each.callee("to_apply"), [value.shape for value in each.operands])


def _while(each: Instruction) -> Shape:
    state = each.operands[0].shape
    for key, wanted in (("condition", Array("pred")), ("body", state)):
        result = result_of_call(each, each.callee(key), [state])
        if not matches(result, wanted):
            raise each.error(f"needs a {key} that returns {wanted}, not {result}")
    return state


def _conditional(each: Instruction) -> Shape:
    selector, *operands = each.operands
    if matches(selector.shape, Array("pred")):
        branches = [each.callee("true_computation"), each.callee("false_computation")]
    elif matches(selector.shape, Array("s32")):
        branches = each.callees.get("branch_computations", [])
    else:
        raise each.error(f"picks a branch by a pred[] or an s32[], not {selector.shape}")
    if len(branches) != len(operands):
        raise each.error(f"has {len(branches)} branches, but operands for {len(operands)}")
    for branch, operand in zip(branches, operands, strict=True):
        require_result(each, result_of_call(each, branch, [operand.shape]))
    return each.shape


_RULES: dict[str, Callable[[Instruction], Shape]] = {
    **dict.fromkeys(UNARY | BINARY, _elementwise),
    "after-all": lambda each: TOKEN,
    "call": _call,
    "conditional": _conditional,
    "convert": lambda each: each.operands[0].array.of(each.array.element),
    "get-dimension-size": _dimension_size,
    "get-tuple-element": _get_tuple_element,
    "opt-barrier": lambda each: each.operands[0].shape,
    "reshape": _reshape,
    "set-dimension-size": _dimension_size,
    "transpose": _transpose,
    "tuple": lambda each: Tuple(tuple(operand.shape for operand in each.operands)),
    "while": _while,
}
