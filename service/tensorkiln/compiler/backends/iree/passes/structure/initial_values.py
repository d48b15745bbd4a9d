"""Give a `reduce_window`'s results initial values of their own.

IREE fills one buffer for results that start alike, even those of two windows, such as the gradients
of two max pools. Then it cannot compile the kernel that fills it, or the copies that it makes.
"""

from collections.abc import Callable

from jaxlib.mlir import ir

from tensorkiln.compiler.backends.iree.passes.hiding import hide_operands
from tensorkiln.compiler.expansions.windows import Window
from tensorkiln.compiler.mlir import operations
from tensorkiln.compiler.program import Program


def separate_initial_values(program: Program) -> None:
    """Of the windows with several results."""
    _separate(program, lambda op: len(op.results) > 1)


def separate_lone_initial_values(program: Program) -> None:
    """Of the others, which fail only on a GPU. A scan needs its initial value in sight."""

    def is_lone(op: ir.OpView) -> bool:
        return len(op.results) == 1 and Window.of(op).running_axis(op.inputs[0].type.shape) is None

    _separate(program, is_lone)


def _separate(program: Program, is_chosen: Callable[[ir.OpView], bool]) -> None:
    for index, op in enumerate(operations(program.module, "stablehlo.reduce_window")):
        if is_chosen(op):
            count = len(op.results)
            hide_operands(op, range(count, 2 * count))
            # Equal barriers would be merged.
            op.operands[count].owner.attributes["kiln.window"] = ir.StringAttr.get(str(index))
