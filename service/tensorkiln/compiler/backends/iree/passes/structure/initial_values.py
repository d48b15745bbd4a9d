"""Give each result of a `reduce_window` an initial value of its own.

IREE fills one buffer for results that start alike, and then refuses the copies that it makes of it.
"""

from tensorkiln.compiler.backends.iree.passes.hiding import hide_operands
from tensorkiln.compiler.mlir import operations
from tensorkiln.compiler.program import Program


def separate_initial_values(program: Program) -> None:
    for op in operations(program.module, "stablehlo.reduce_window"):
        types = [value.type for value in op.init_values]
        repeats = [index for index, type_ in enumerate(types) if type_ in types[:index]]
        hide_operands(op, [len(types) + index for index in repeats])
