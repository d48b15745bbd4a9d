"""Where a `reduce_window` has several results, give each an initial value of its own.

IREE fills one buffer for results that start alike, even those of two windows, such as the gradients
of two max pools. Then it cannot compile the kernel that fills it, or the copies that it makes.
"""

from jaxlib.mlir import ir

from tensorkiln.compiler.backends.iree.passes.hiding import hide_operands
from tensorkiln.compiler.mlir import operations
from tensorkiln.compiler.program import Program


def separate_initial_values(program: Program) -> None:
    for index, op in enumerate(operations(program.module, "stablehlo.reduce_window")):
        if (count := len(op.results)) > 1:
            hide_operands(op, range(count, 2 * count))
            # Equal barriers would be merged.
            op.operands[count].owner.attributes["kiln.window"] = ir.StringAttr.get(str(index))
