"""Elementwise operations used to stretch scalars, and dimensions of size 1, by themselves."""

from tensorkiln.compiler.frontends.hlo.opcodes import BINARY
from tensorkiln.compiler.frontends.hlo.rewriting import Builder, rewrites
from tensorkiln.compiler.frontends.hlo.syntax.shapes import Array, same_sizes
from tensorkiln.compiler.frontends.hlo.syntax.tree import Instruction


@rewrites(*BINARY, "clamp", "select")
def state_broadcasts(old: Instruction, build: Builder) -> None:
    result = old.array
    shapes = [operand.array for operand in old.operands]
    if all(same_sizes(shape, result) for shape in shapes) or not _stretch_to(shapes, result):
        return
    for index, shape in enumerate(shapes):
        # These two still take a scalar for their bounds or their predicate.
        stays = not shape.rank and (old.opcode, index) in {
            ("clamp", 0),
            ("clamp", 2),
            ("select", 0),
        }
        if shape.dims != result.dims and not stays:
            build.upgraded("an operand's broadcast is now an instruction of its own")
            old.operands[index] = build.add(
                "broadcast",
                result.of(shape.element),
                old.operands[index],
                dimensions=range(shape.rank),
            )


def _stretch_to(shapes: list[Array], result: Array) -> bool:
    """Whether the operands, broadcast against each other, have just the declared sizes."""
    shaped = [shape.dims for shape in shapes if shape.rank]
    return {len(dims) for dims in shaped} == {result.rank} and all(
        size in sizes and set(sizes) <= {1, size}
        for size, *sizes in zip(result.dims, *shaped, strict=True)
    )
