"""Say what depends on open sizes in terms that IREE compiles: `tensor` operations, and assertions.

Its StableHLO input refuses `dynamic_reshape`, and a `dynamic_broadcast_in_dim` from an open size.
It drops shape assertions, and its code then reads past the end of the shorter input.
"""

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import arith, cf, stablehlo

from tensorkiln.compiler.host_scalars import HostScalars, size_of
from tensorkiln.compiler.mlir import before, operations, replace, run_pipeline
from tensorkiln.compiler.passes.check_custom_calls import SHAPE_ASSERTION
from tensorkiln.compiler.passes.refine_shapes import assertion_message
from tensorkiln.compiler.program import Program


def run_time_sizes(program: Program) -> None:
    found = operations(program.module, *_RULES)
    for op in found:
        with before(op):
            _RULES[op.operation.name](op)
    if found:
        run_pipeline(program.module, "cse")


def _assertion(op: ir.OpView) -> None:
    if op.call_target_name.value == SHAPE_ASSERTION:
        [holds] = HostScalars().of(op.operands[0])
        cf.AssertOp(holds, assertion_message(op))
        op.operation.erase()


def _on_host(sizes: ir.Value) -> ir.Value:
    return _from_scalars(HostScalars().of(sizes), sizes.type.element_type)


def _from_scalars(scalars: list[ir.Value], element: ir.Type) -> ir.Value:
    type_ = ir.RankedTensorType.get([len(scalars)], element)
    return ir.Operation.create("tensor.from_elements", [type_], scalars).result


def _sizes_on_host(op: ir.OpView) -> None:
    first = 0 if op.operation.name == "stablehlo.dynamic_iota" else 1
    for index in range(first, len(op.operands)):
        op.operands[index] = _on_host(op.operands[index])


def _broadcast(op: ir.OpView) -> None:
    operand, sizes = op.operands
    wanted = HostScalars().of(sizes)
    open_axes = [axis for axis in range(operand.type.rank) if operand.type.is_dynamic_dim(axis)]
    expanding = op.known_expanding_dimensions or []
    kept = [axis for axis in open_axes if axis not in expanding]
    for axis in kept:
        size = wanted[op.broadcast_dimensions[axis]]
        same = arith.cmpi(arith.CmpIPredicate.eq, size_of(operand, axis, size.type), size)
        cf.AssertOp(same, "sizes differ; an open size of 1 is broadcast only if `shapes` fixes it")
    op.attributes["known_nonexpanding_dimensions"] = ir.DenseI64ArrayAttr.get(kept)
    _sizes_on_host(op)


def _reshape(op: ir.OpView) -> None:
    replace(op, [_reshaped(op.operands[0], _on_host(op.operands[1]), op.result.type)])


def _reshaped(operand: ir.Value, sizes: ir.Value, wanted: ir.Type) -> ir.Value:
    element = operand.type.element_type
    # IREE makes StableHLO's integers signless, and no other dialect's.
    if isinstance(element, ir.IntegerType):
        element = ir.IntegerType.get_signless(element.width)
    source = stablehlo.convert(ir.RankedTensorType.get(operand.type.shape, element), operand)
    type_ = ir.RankedTensorType.get(wanted.shape, element)
    reshaped = ir.Operation.create("tensor.reshape", [type_], [source, sizes]).result
    return stablehlo.convert(wanted, reshaped)


def _gather(op: ir.OpView) -> None:
    """IREE turns a gather of rows into a static reshape, unless each row keeps its axis of 1."""
    numbers = stablehlo.GatherDimensionNumbers(op.dimension_numbers)
    type_, offsets = op.result.type, numbers.offset_dims
    is_of_rows = numbers.start_index_map == numbers.collapsed_slice_dims == [0]
    if type_.has_static_shape or not is_of_rows or numbers.operand_batching_dims:
        return
    added = offsets[0] if offsets else type_.rank
    uncollapsed = stablehlo.GatherDimensionNumbers.get(
        [added, *(axis + 1 for axis in offsets)], [], [], [], [0], numbers.index_vector_dim
    )
    rows = stablehlo.gather(op.operand, op.start_indices, uncollapsed, op.slice_sizes)
    i64 = ir.IntegerType.get_signless(64)
    sizes = [size_of(rows, axis, i64) for axis in range(type_.rank + 1) if axis != added]
    replace(op, [_reshaped(rows, _from_scalars(sizes, i64), type_)])


_RULES = {
    "stablehlo.custom_call": _assertion,
    "stablehlo.dynamic_broadcast_in_dim": _broadcast,
    "stablehlo.dynamic_iota": _sizes_on_host,
    "stablehlo.dynamic_reshape": _reshape,
    "stablehlo.gather": _gather,
    "stablehlo.real_dynamic_slice": _sizes_on_host,
}
