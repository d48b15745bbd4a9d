"""Fit cumulative sums and their like to IREE's scan.

It refuses unsigned types, and starts from the first element whatever the initial value is.
What it cannot scan at all would take it quadratic time, and takes n log n here.
"""

import math

from jaxlib.mlir import ir

from tensorkiln.compiler.expansions.combiners import (
    combiner,
    is_neutral,
    is_plain,
)
from tensorkiln.compiler.expansions.regions import (
    body_of,
)
from tensorkiln.compiler.expansions.running import by_doubling, with_initial
from tensorkiln.compiler.expansions.tensors import (
    convert,
    is_unsigned,
    signless,
)
from tensorkiln.compiler.expansions.windows import Window
from tensorkiln.compiler.mlir import before, operations, replace
from tensorkiln.compiler.program import Program


def fit_running_reductions(program: Program, longest: float = math.inf) -> None:
    """An axis over `longest` is not left to IREE either."""
    for op in operations(program.module, "stablehlo.reduce_window"):
        axis = Window.of(op).running_axis(op.inputs[0].type.shape)
        if axis is None:
            continue
        _, after = Window.of(op).padding[axis]
        with before(op):
            names = [combiner(op.body, i) for i in range(len(op.inputs))]
            if not all(map(is_neutral, op.init_values, names)):
                seeded = with_initial(body_of(op), op.inputs, op.init_values, axis, after)
                for i, column in enumerate(seeded):
                    op.operands[i] = column
            type_ = op.inputs[0].type
            is_short = type_.has_static_shape and type_.shape[axis] <= longest
            if len(op.inputs) > 1 or not (is_plain(op.body) and is_short):
                results = by_doubling(body_of(op), op.inputs, axis, after > 0)
            elif is_unsigned(type_.element_type):
                results = [_signless(op)]
            else:
                continue
        replace(op, results)


def _signless(op: ir.OpView) -> ir.Value:
    unsigned = op.inputs[0].type.element_type
    bits = signless(unsigned)

    def combine(*scalars: ir.Value) -> list[ir.Value]:
        return [convert(body_of(op)(*(convert(each, unsigned) for each in scalars))[0], bits)]

    values, initial = (convert(operand, bits) for operand in op.operands)
    [result] = Window.of(op).reduce([values], [initial], values.type.shape, combine)
    return convert(result, unsigned)
