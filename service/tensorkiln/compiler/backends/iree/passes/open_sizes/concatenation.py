"""Concatenation, as a copy of each part.

IREE refuses an empty part that also has an open size. With other parts, it branches for each
element.
"""

from jaxlib.mlir import ir

from tensorkiln.compiler.backends.iree.passes.open_sizes import linalg
from tensorkiln.compiler.backends.iree.passes.open_sizes.sizes import Sizes
from tensorkiln.compiler.expansions.open_sizes.symbolic import Size


def concatenate(op: ir.OpView, sizes: Sizes) -> list[ir.Value]:
    axis, differ = op.dimension.value, "the operands of stablehlo.concatenate differ in size"
    shape = [
        sum(each) if at == axis else sizes.same(each, differ)
        for at, each in enumerate(zip(*map(sizes.of, op.operands), strict=True))
    ]
    parts = [part for part in op.operands if sizes.of(part)[axis] != 0] or [op.operands[0]]
    parts = [linalg.signless_operand(sizes, part) for part in parts]
    if len(parts) == 1:
        return parts
    whole = linalg.empty(sizes, shape, parts[0].type.element_type)
    starts: list[Size] = [0] * len(shape)
    for part in parts:
        whole = linalg.insert_slice(sizes, part, whole, starts)
        starts[axis] += sizes.of(part)[axis]
    return [whole]
