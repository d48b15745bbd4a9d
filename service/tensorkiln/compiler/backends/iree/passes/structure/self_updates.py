"""Compute an update into a buffer of its own, if it may read the tensor that it updates.

IREE copies a tensor before it updates it in place only if a later kernel reads it. It misses a
kernel that reads and writes it at once, so `x.at[1:].set(x[:-1])` repeats the first element.
"""

from tensorkiln.compiler.backends.iree.passes.hiding import hide_operands
from tensorkiln.compiler.program import Program
from tensorkiln.compiler.self_updates import self_updates


def separate_self_updates(program: Program) -> None:
    for op, positions in self_updates(program.module):
        for position in positions:
            hide_operands(op, [position])
