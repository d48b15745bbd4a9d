"""A fusion becomes a call, and the back end makes its own choice of what to fuse."""

from tensorkiln.compiler.frontends.hlo.rewriting import Builder, rewrites
from tensorkiln.compiler.frontends.hlo.syntax.tree import Instruction


@rewrites("fusion")
def fusions_to_calls(old: Instruction, build: Builder) -> None:
    old.callees = {"to_apply": [old.callee("calls")]}
    old.opcode, old.attributes = "call", {}
