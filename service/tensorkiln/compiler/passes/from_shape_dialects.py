"""Turn the `shape`, `tensor` and `arith` operations that compute sizes into StableHLO.

TensorFlow's and torch-mlir's exports hold them. StableHLO's own pass knows too few: no sum, no
comparison, no cast. Here a scalar becomes a tensor of rank 0, and `index` becomes i64.
"""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from tensorkiln.compiler.calls import inline_region
from tensorkiln.compiler.mlir import before, operations, position, replace, run_pipeline
from tensorkiln.compiler.passes.check_custom_calls import SHAPE_ASSERTION
from tensorkiln.compiler.program import Program
from tensorkiln.compiler.source import unsupported


def from_shape_dialects(program: Program) -> None:
    if not (found := operations(program.module, *_RULES, "shape.assuming")):
        return
    for op in found:
        if op.operation.name == "shape.assuming":
            inline_region(op, arguments=[])
            continue
        with before(op):
            try:
                replace(op, [_RULES[op.operation.name](op)])
            except ValueError:
                raise unsupported(
                    f"{op.operation.name} is accepted only for sizes of ranked tensors",
                    position(op.location),
                ) from None
    run_pipeline(program.module, "cse")


def _integers(values: int | Sequence[int]) -> ir.Value:
    return stablehlo.constant(ir.DenseElementsAttr.get(np.array(values, np.int64)))


def _tensor_type(type_: ir.Type) -> ir.Type:
    shape, element = [], type_
    if isinstance(type_, ir.RankedTensorType):
        shape, element = type_.shape, type_.element_type
    if isinstance(element, ir.IndexType):
        element = ir.IntegerType.get_signless(64)
    return ir.RankedTensorType.get(shape, element)


def _vector(scalars: Sequence[ir.Value]) -> ir.Value:
    if not scalars:
        return _integers([])
    one = ir.RankedTensorType.get([1], scalars[0].type.element_type)
    return stablehlo.concatenate([stablehlo.reshape(one, scalar) for scalar in scalars], 0)


def _element(tensor: ir.Value, indices: Sequence[int]) -> ir.Value:
    part = stablehlo.slice(tensor, indices, [i + 1 for i in indices], [1] * len(indices))
    return stablehlo.reshape(ir.RankedTensorType.get([], tensor.type.element_type), part)


def _elements(vector: ir.Value) -> list[ir.Value]:
    if not ir.RankedTensorType(vector.type).has_static_shape:
        raise ValueError(vector.type)
    return [_element(vector, [i]) for i in range(vector.type.shape[0])]


def _known(value: ir.Value) -> int:
    if not isinstance(value.owner, stablehlo.ConstantOp):
        raise ValueError(value.type)
    return int(np.array(value.owner.value))


def _size(tensor: ir.Value, axis: int) -> ir.Value:
    if not ir.RankedTensorType(tensor.type).is_dynamic_dim(axis):
        return _integers(tensor.type.shape[axis])
    size = stablehlo.get_dimension_size(tensor, axis)
    return stablehlo.convert(_tensor_type(ir.IndexType.get()), size)


def _constant(op: ir.OpView) -> ir.Value:
    value, type_ = op.attributes["value"], _tensor_type(op.result.type)
    if isinstance(value, ir.IntegerAttr | ir.FloatAttr | ir.BoolAttr):
        if isinstance(op.result.type, ir.IndexType):
            return _integers(value.value)
        value = ir.DenseElementsAttr.get_splat(type_, value)
    elif type_ != op.result.type:
        value = ir.DenseElementsAttr.get(np.array(value, np.int64))
    return stablehlo.constant(value)


def _cast(op: ir.OpView) -> ir.Value:
    [operand] = op.operands
    type_ = _tensor_type(op.result.type)
    if ir.RankedTensorType(operand.type).has_static_shape and "index" in str(op.result.type):
        type_ = ir.RankedTensorType.get(operand.type.shape, type_.element_type)
    return stablehlo.convert(type_, operand)


def _compare(left: ir.Value, right: ir.Value, direction: str) -> ir.Value:
    return stablehlo.compare(left, right, stablehlo.ComparisonDirectionAttr.get(direction))


def _signed_comparison(op: ir.OpView) -> ir.Value:
    directions, predicate = ("EQ", "NE", "LT", "LE", "GT", "GE"), op.attributes["predicate"].value
    if predicate >= len(directions):
        raise ValueError(predicate)
    return _compare(op.operands[0], op.operands[1], directions[predicate])


def _aligned(shapes: Sequence[ir.Value]) -> list[tuple[ir.Value, ...]]:
    """For each axis of their broadcast, the size that each shape has there."""
    sizes = [_elements(shape) for shape in shapes]
    rank = max(map(len, sizes))
    return list(zip(*([_integers(1)] * (rank - len(each)) + each for each in sizes), strict=True))


def _broadcast_size(sizes: Sequence[ir.Value]) -> ir.Value:
    return reduce(lambda a, b: stablehlo.select(_compare(a, _integers(1), "EQ"), b, a), sizes)


def _require_broadcastable(op: ir.OpView) -> ir.Value:
    holds = _compare(_integers(0), _integers(0), "EQ")
    for sizes in _aligned(op.operands):
        allowed = _integers(1), _broadcast_size(sizes)
        for size in sizes:
            holds = stablehlo.and_(
                holds, stablehlo.or_(*(_compare(size, n, "EQ") for n in allowed))
            )
    call = stablehlo.CustomCallOp([], [holds], SHAPE_ASSERTION, has_side_effect=True)
    call.attributes["error_message"] = ir.StringAttr.get("the shapes cannot be broadcast together")
    return holds


def _same_as(name: str) -> Callable[[ir.OpView], ir.Value]:
    return lambda op: getattr(stablehlo, name)(*op.operands)


_RULES: dict[str, Callable[[ir.OpView], ir.Value]] = {
    "arith.addi": _same_as("add"),
    "arith.andi": _same_as("and_"),
    "arith.cmpi": _signed_comparison,
    "arith.constant": _constant,
    "arith.divsi": _same_as("divide"),
    "arith.index_cast": _cast,
    "arith.maxsi": _same_as("maximum"),
    "arith.minsi": _same_as("minimum"),
    "arith.muli": _same_as("multiply"),
    "arith.ori": _same_as("or_"),
    "arith.remsi": _same_as("remainder"),
    "arith.select": _same_as("select"),
    "arith.subi": _same_as("subtract"),
    "shape.assuming_all": lambda op: reduce(stablehlo.and_, op.operands),
    "shape.broadcast": lambda op: _vector([_broadcast_size(s) for s in _aligned(op.operands)]),
    "shape.const_shape": lambda op: _integers(list(op.attributes["shape"])),
    "shape.cstr_broadcastable": _require_broadcastable,
    "shape.get_extent": lambda op: _element(op.operands[0], [_known(op.operands[1])]),
    "shape.num_elements": lambda op: reduce(
        stablehlo.multiply, _elements(op.operands[0]), _integers(1)
    ),
    "shape.shape_of": lambda op: _vector(
        [_size(op.operands[0], i) for i in range(ir.RankedTensorType(op.operands[0].type).rank)]
    ),
    "shape.to_extent_tensor": lambda op: op.operands[0],
    "tensor.cast": _cast,
    "tensor.dim": lambda op: _size(op.operands[0], _known(op.operands[1])),
    "tensor.extract": lambda op: _element(op.operands[0], [_known(i) for i in op.operands[1:]]),
    "tensor.from_elements": lambda op: stablehlo.reshape(
        _tensor_type(op.result.type), _vector(list(op.operands))
    ),
}
SHAPE_OPERATIONS = frozenset({*_RULES, "shape.assuming", "shape.assuming_yield"})
