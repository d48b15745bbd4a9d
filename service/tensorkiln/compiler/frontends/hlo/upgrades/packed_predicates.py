"""A row of predicates used to be printed as one word, such as `{101}`."""

import re

from tensorkiln.compiler.frontends.hlo.rewriting import Builder, rewrites
from tensorkiln.compiler.frontends.hlo.syntax.shapes import Array
from tensorkiln.compiler.frontends.hlo.syntax.tree import Instruction, Values

_ROW = re.compile(r"\{\s*+([01]{2,}+)\s*+\}")


@rewrites("constant")
def unpack_predicates(old: Instruction, build: Builder) -> None:
    shape, values = old.shape, old.literal
    is_predicates = isinstance(shape, Array) and shape.element == "pred"
    if is_predicates and isinstance(values, Values) and _ROW.search(values.text):
        build.upgraded("commas now separate a pred constant's values")
        old.literal = Values(
            _ROW.sub(lambda row: f"{{{','.join(row[1])}}}", values.text), values.at
        )
