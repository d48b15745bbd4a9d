"""Keep a reduction apart from its users, and a window from its inputs, for SPIR-V.

IREE shares each operation of a kernel among the threads in its own way, and none waits for the
others. So `x - x.sum(0)` gets most columns wrong, and so does a pool of values just widened.
"""

from tensorkiln.compiler.backends.iree.passes.hiding import hide_inputs, hide_results
from tensorkiln.compiler.mlir import operations
from tensorkiln.compiler.program import Program


def isolate_reductions(program: Program) -> None:
    for op in operations(program.module, "stablehlo.reduce_window"):
        if op.inputs[0].type.has_static_shape:
            hide_inputs(op)
    for op in operations(program.module, "stablehlo.reduce", "stablehlo.reduce_window"):
        hide_results(op)
