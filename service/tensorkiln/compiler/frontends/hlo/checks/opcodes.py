"""Each opcode exists and has as many operands as it takes."""

import difflib

from tensorkiln.compiler.frontends.hlo.opcodes import ARITY, LEAST_OPERANDS, OPCODES
from tensorkiln.compiler.frontends.hlo.syntax.tree import Module
from tensorkiln.compiler.source import invalid

_SHORT_FOR = {"mul": "multiply", "sub": "subtract", "div": "divide", "exp": "exponential"}


def check_opcodes(module: Module) -> None:
    for each in module.instructions():
        opcode, count = each.opcode, len(each.operands)
        if opcode not in OPCODES:
            guess = _SHORT_FOR.get(opcode, opcode[:40].lower())
            close = difflib.get_close_matches(guess, sorted(OPCODES), n=1)
            suggestion = f"; did you mean {close[0]}?" if close else ""
            raise invalid(f"unknown opcode '{opcode}'{suggestion}", each.at)
        if count != ARITY.get(opcode, count):
            raise each.error(f"takes {_operands(ARITY[opcode])}, not {count}")
        if count < LEAST_OPERANDS.get(opcode, 0):
            raise each.error(f"takes at least {_operands(LEAST_OPERANDS[opcode])}, not {count}")


def _operands(count: int) -> str:
    return f"{count} operand{'' if count == 1 else 's'}"
