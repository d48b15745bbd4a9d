"""Keep loop counters and sizes from drawing other work onto the host.

IREE computes whatever small vector depends on one in its virtual machine, an element at a time.
It cannot make unsigned values there, and it unrolls a concatenation of any length.
"""

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from tensorkiln.compiler.mlir import operations, replace
from tensorkiln.compiler.passes.structure.tensors import before, convert, is_unsigned, signless
from tensorkiln.compiler.program import Program

# Enough for any list of sizes, which must stay on the host.
_LONGEST_UNROLLED = 32


def confine_host_scalars(program: Program) -> None:
    if not operations(program.module, "stablehlo.while", "stablehlo.get_dimension_size"):
        return
    for op in operations(program.module, "stablehlo.convert"):
        source, wanted = op.operand.type.element_type, op.result.type.element_type
        if is_unsigned(wanted) and isinstance(source, ir.IntegerType) and source.is_signless:
            with before(op):
                bits = convert(op.operand, signless(wanted))
                result = stablehlo.bitcast_convert(op.result.type, bits)
            replace(op, [result])
    for op in operations(program.module, "stablehlo.concatenate"):
        if op.result.type.rank == 1 and not _is_short(op.result):
            for i, part in enumerate(op.operands):
                if _is_short(part):
                    with before(op):
                        op.operands[i] = stablehlo.OptimizationBarrierOp([part]).results[0]


def _is_short(vector: ir.Value) -> bool:
    return bool(0 <= vector.type.shape[0] <= _LONGEST_UNROLLED)
