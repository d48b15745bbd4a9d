"""An array constant written as one bare number, such as `f32[8] constant(0)`.

Its author means that number everywhere; XLA puts it first and zeros after it. Where the two agree
it is accepted, and `check_constants` refuses the rest.
"""

import re

from tensorkiln.compiler.frontends.hlo.checks.constants import MAX_CONSTANT_BYTES
from tensorkiln.compiler.frontends.hlo.rewriting import Builder, rewrites
from tensorkiln.compiler.frontends.hlo.syntax.shapes import Array
from tensorkiln.compiler.frontends.hlo.syntax.tree import Instruction, Values

_ZERO = re.compile(r"0(?:\.0*)?|false")


@rewrites("constant")
def fill_bare_constants(old: Instruction, build: Builder) -> Instruction | None:
    shape, values = old.shape, old.literal
    if not isinstance(shape, Array) or not isinstance(values, Values) or values.text[0] == "{":
        return None
    is_certain = shape.count == 1 or _ZERO.fullmatch(values.text)
    if not (is_certain and shape.rank and shape.is_static and shape.bytes <= MAX_CONSTANT_BYTES):
        return None
    scalar = build.add("constant", Array(shape.element))
    scalar.literal = values
    return build.add("broadcast", shape, scalar, dimensions=())
