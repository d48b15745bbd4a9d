"""A dynamic slice's start indices used to be one vector."""

from tensorkiln.compiler.frontends.hlo.rewriting import Builder, rewrites
from tensorkiln.compiler.frontends.hlo.syntax.tree import Instruction

_FIRST_INDEX = {"dynamic-slice": 1, "dynamic-update-slice": 2}


@rewrites(*_FIRST_INDEX)
def split_start_indices(old: Instruction, build: Builder) -> None:
    first, rank = _FIRST_INDEX[old.opcode], old.operands[0].array.rank
    indices = old.operands[first:]
    if [index.array.dims for index in indices] == [(rank,)]:
        build.upgraded(f"{old.opcode} now takes a scalar index for each dimension")
        old.operands[first:] = [
            build.reshape(build.slice(indices[0], [(axis, axis + 1)]), ()) for axis in range(rank)
        ]
