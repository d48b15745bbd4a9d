"""Subtractions and comparisons of integers.

Where IREE finds that both operands are one value, it folds the result into a constant, which cannot
have an open size. `jnp.isnan` of integers is written so.
"""

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from tensorkiln.compiler.backends.iree.passes.open_sizes import linalg, unchanged
from tensorkiln.compiler.backends.iree.passes.open_sizes.scalars import signless_type
from tensorkiln.compiler.backends.iree.passes.open_sizes.sizes import Sizes


def subtract_or_compare(op: ir.OpView, sizes: Sizes) -> list[ir.Value] | None:
    unchanged.same_shape(op, sizes)
    if not isinstance(element := op.lhs.type.element_type, ir.IntegerType):
        return None

    def body(left: ir.Value, right: ir.Value) -> list[ir.Value]:
        if isinstance(op, stablehlo.SubtractOp):
            return [stablehlo.subtract(left, right)]
        return [stablehlo.compare(left, right, op.comparison_direction)]

    on_scalars = linalg.in_stablehlo(body, [element] * 2)
    axes = linalg.loops(range(op.lhs.type.rank))
    inputs = [(linalg.signless_operand(sizes, each), axes) for each in op.operands]
    output = linalg.empty(sizes, sizes.of(op.result), signless_type(op.result.type.element_type))
    return linalg.generic(sizes, inputs, [output], lambda x, y, _: on_scalars(x, y))
