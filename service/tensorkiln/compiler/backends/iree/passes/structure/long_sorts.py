"""Sort long axes with a bitonic network, in n log² n steps.

IREE's stable sort takes quadratic time. The network also serves the comparators that
IREE cannot lower.
"""

import math

from tensorkiln.compiler.expansions.combiners import is_plain
from tensorkiln.compiler.expansions.indices import require_indexable
from tensorkiln.compiler.expansions.sorting_network import sorted_by_network
from tensorkiln.compiler.mlir import before, operations, replace
from tensorkiln.compiler.program import Program

# About where the network overtakes insertion.
LONGEST_INSERTION = 2048


def sort_long_axes(
    program: Program, longest: int = LONGEST_INSERTION, most_steps: float = math.inf
) -> None:
    """`most_steps` bounds insertion's work on all rows together, if their number is fixed."""
    for op in operations(program.module, "stablehlo.sort"):
        type_, axis = op.inputs[0].type, op.dimension.value
        is_long = type_.is_dynamic_dim(axis) or type_.shape[axis] > longest
        steps = math.prod(type_.shape) * type_.shape[axis] if type_.has_static_shape else 0
        if is_long or steps > most_steps or not is_plain(op.comparator):
            require_indexable(op, 2 * type_.shape[axis])
            with before(op):
                results = sorted_by_network(op, axis)
            replace(op, results)
