"""Instructions that only move or order a value give way to that value."""

from tensorkiln.compiler.frontends.hlo.rewriting import Builder, rewrites
from tensorkiln.compiler.frontends.hlo.syntax.tree import Instruction


@rewrites("copy", "domain", "add-dependency")
def forward_copies(old: Instruction, build: Builder) -> Instruction:
    return old.operands[0]
