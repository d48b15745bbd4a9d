"""A select used to choose between whole tuples."""

from tensorkiln.compiler.frontends.hlo.rewriting import Builder, require_result, rewrites
from tensorkiln.compiler.frontends.hlo.syntax.shapes import TOKEN, Tuple
from tensorkiln.compiler.frontends.hlo.syntax.tree import Instruction


@rewrites("select")
def split_tuple_selects(old: Instruction, build: Builder) -> Instruction | None:
    if not isinstance(old.shape, Tuple):
        return None
    build.upgraded("select now chooses between arrays, not tuples")
    predicate, *choices = old.operands
    for choice in choices:
        require_result(old, choice.shape)

    def select(yes: Instruction, no: Instruction) -> Instruction:
        if isinstance(yes.shape, Tuple):
            return build.pack(list(map(select, build.unpack(yes), build.unpack(no))))
        if yes.shape == TOKEN:
            return build.add("after-all", TOKEN, yes, no)
        return build.add("select", yes.shape, predicate, yes, no)

    return select(*choices)
