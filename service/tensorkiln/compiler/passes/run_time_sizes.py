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
    scalars = HostScalars().of(sizes)
    return ir.Operation.create("tensor.from_elements", [sizes.type], scalars).result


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
    operand, sizes = op.operands
    element = operand.type.element_type
    # IREE makes StableHLO's integers signless, and no other dialect's.
    if isinstance(element, ir.IntegerType):
        element = ir.IntegerType.get_signless(element.width)
    source = stablehlo.convert(ir.RankedTensorType.get(operand.type.shape, element), operand)
    type_ = ir.RankedTensorType.get(op.result.type.shape, element)
    reshaped = ir.Operation.create("tensor.reshape", [type_], [source, _on_host(sizes)]).result
    replace(op, [stablehlo.convert(op.result.type, reshaped)])


_RULES = {
    "stablehlo.custom_call": _assertion,
    "stablehlo.dynamic_broadcast_in_dim": _broadcast,
    "stablehlo.dynamic_iota": _sizes_on_host,
    "stablehlo.dynamic_reshape": _reshape,
    "stablehlo.real_dynamic_slice": _sizes_on_host,
}
