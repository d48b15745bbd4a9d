"""Keep loop counters and sizes from drawing other work onto the host.

IREE computes whatever small vector depends on one in its virtual machine, an element at a time.
There, narrow integers do not wrap, unsigned and most float types are refused, and a concatenation
of any length is unrolled.
"""

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from tensorkiln.compiler.expansions.regions import map_elements
from tensorkiln.compiler.expansions.tensors import convert
from tensorkiln.compiler.mlir import SEQUENCES, before, operations, replace
from tensorkiln.compiler.program import Program

_HOST_TYPES = ("i32", "i64")
# Enough for any list of sizes, which must stay on the host.
_LONGEST_UNROLLED = 32


def confine_host_scalars(program: Program) -> None:
    on_host = {op.result for op in operations(program.module, "stablehlo.get_dimension_size")}
    for op in operations(program.module, "stablehlo.while"):
        for value in op.body.blocks[0].arguments:
            if str(value.type) in ("tensor<i8>", "tensor<i16>"):
                with ir.InsertionPoint.at_block_begin(value.owner), op.location:
                    barrier = stablehlo.OptimizationBarrierOp([value])
                value.replace_all_uses_except(barrier.results[0], barrier.operation)
            elif _has_host_type(value) and value.type.rank == 0:
                on_host.add(value)
    if on_host:
        for op in operations(program.module):
            if not on_host.isdisjoint(op.operands) and op.operation.parent.name in SEQUENCES:
                on_host.update(filter(_has_host_type, op.results))
                _confine(op)


def _has_host_type(value: ir.Value) -> bool:
    is_tensor = isinstance(value.type, ir.RankedTensorType)
    return is_tensor and str(value.type.element_type) in _HOST_TYPES


def _confine(op: ir.OpView) -> None:
    if op.operation.name == "stablehlo.convert" and not _has_host_type(op.result):
        element = op.result.type.element_type
        with before(op):
            result = map_elements(lambda x: [convert(x, element)], [op.operand], element)
        replace(op, [result])
    elif op.operation.name == "stablehlo.concatenate" and not _is_short(op.result):
        for i, part in enumerate(op.operands):
            if _is_short(part):
                with before(op):
                    op.operands[i] = stablehlo.OptimizationBarrierOp([part]).results[0]


def _is_short(value: ir.Value) -> bool:
    return bool(value.type.rank == 1 and 0 <= value.type.shape[0] <= _LONGEST_UNROLLED)
