"""Hide from IREE what surrounds a sort.

It takes any sort of an iota that is then sliced for its own top-k, which misorders ties and NaNs
and ignores where the slice starts. It also puts fused operands and unused results on the stack.
"""

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from tensorkiln.compiler.backends.iree.passes.hiding import hide_inputs
from tensorkiln.compiler.mlir import operations
from tensorkiln.compiler.program import Program


def isolate_sorts(program: Program) -> None:
    for op in operations(program.module, "stablehlo.sort"):
        hide_inputs(op)
        with ir.InsertionPoint.after(op), op.location:
            barrier = stablehlo.OptimizationBarrierOp(op.results)
        for result, hidden in zip(op.results, barrier.results, strict=True):
            result.replace_all_uses_except(hidden, barrier.operation)
