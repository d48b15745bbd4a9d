"""An after-all used to wait for values of any shape. Only the tokens among them order effects."""

from tensorkiln.compiler.frontends.hlo.rewriting import Builder, rewrites
from tensorkiln.compiler.frontends.hlo.syntax.shapes import TOKEN, matches
from tensorkiln.compiler.frontends.hlo.syntax.tree import Instruction


@rewrites("after-all")
def join_tokens_alone(old: Instruction, build: Builder) -> None:
    tokens = [operand for operand in old.operands if matches(operand.shape, TOKEN)]
    if len(tokens) < len(old.operands):
        build.upgraded("after-all now takes tokens alone")
        old.operands = tokens
