"""Keep windows with several results from sharing their initial values, for CUDA and ROCm.

Where results of two such windows start alike, IREE has the first one's kernel fill the second
one's buffer, and cannot compile that kernel. The gradients of two max pools are such windows.
"""

from jaxlib.mlir import ir

from tensorkiln.compiler.backends.iree.passes.hiding import hide_operands
from tensorkiln.compiler.mlir import operations
from tensorkiln.compiler.program import Program


def hide_shared_starts(program: Program) -> None:
    seen = set[ir.Type]()
    for op in operations(program.module, "stablehlo.reduce_window"):
        if (count := len(op.results)) > 1:
            types = {result.type for result in op.results}
            if types & seen:
                hide_operands(op, range(count, 2 * count))
            seen |= types
