"""A dimension's size used to be unsigned."""

from tensorkiln.compiler.frontends.hlo.rewriting import Builder, rewrites
from tensorkiln.compiler.frontends.hlo.syntax.shapes import Array
from tensorkiln.compiler.frontends.hlo.syntax.tree import Instruction


@rewrites("get-dimension-size")
def sign_dimension_sizes(old: Instruction, build: Builder) -> Instruction | None:
    if old.array.element != "u32":
        return None
    build.upgraded("get-dimension-size now gives an s32")
    size = build.add(old.opcode, Array("s32"), *old.operands, dimensions=old.integers("dimensions"))
    return build.convert(size, "u32")
