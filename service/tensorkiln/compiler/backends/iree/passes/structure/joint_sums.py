"""Hide from IREE the inputs of a reduction that has several, and adds or multiplies.

If one is the same number throughout, IREE counts that number once for each vector of the others.
"""

from tensorkiln.compiler.backends.iree.passes.hiding import hide_inputs
from tensorkiln.compiler.mlir import operations
from tensorkiln.compiler.program import Program

_COUNTING = [f"stablehlo.{name}" for name in ("add", "subtract", "multiply", "xor")]


def isolate_joint_sums(program: Program) -> None:
    for op in operations(program.module, "stablehlo.reduce", "stablehlo.reduce_window"):
        if len(op.inputs) > 1 and operations(op, *_COUNTING):
            hide_inputs(op)
