"""Opcodes that were renamed or merged."""

from tensorkiln.compiler.frontends.hlo.rewriting import Builder, rewrites
from tensorkiln.compiler.frontends.hlo.syntax.tree import Instruction

_DIRECTIONS = {
    "equal-to": "EQ",
    "not-equal-to": "NE",
    "less-than": "LT",
    "less-than-or-equal-to": "LE",
    "greater-than": "GT",
    "greater-than-or-equal-to": "GE",
}
_RENAMED = {
    **dict.fromkeys(_DIRECTIONS, "compare"),
    "broadcast-dim-one": "broadcast",
    "cross-replica-sum": "all-reduce",
    "generate-token": "after-all",
    "logical-and": "and",
    "logical-not": "not",
    "logical-or": "or",
    "tuple-select": "select",
}


@rewrites(*_RENAMED)
def rename_opcodes(old: Instruction, build: Builder) -> None:
    build.upgraded(f"{old.opcode} is now {_RENAMED[old.opcode]}")
    if old.opcode in _DIRECTIONS:
        old.attributes["direction"] = _DIRECTIONS[old.opcode]
    old.opcode = _RENAMED[old.opcode]
