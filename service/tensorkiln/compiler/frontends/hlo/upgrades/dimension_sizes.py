"""A dimension's size used to be unsigned."""

from tensorkiln.compiler.frontends.hlo.rewriting import Builder, rewrites
from tensorkiln.compiler.frontends.hlo.syntax.shapes import Array
from tensorkiln.compiler.frontends.hlo.syntax.tree import Instruction


@rewrites("get-dimension-size")
def sign_dimension_sizes(old: Instruction, build: Builder) -> Instruction | None:
    if old.array.element != "u32":
        return None
    build.upgraded("get-dimension-size now gives an s32")
    return build.convert(build.again(Array("s32")), "u32")
