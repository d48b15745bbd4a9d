"""Divide unsigned integers by a signed division, for SPIR-V.

IREE refuses an unsigned one wherever it gives each thread a vector of one element.
"""

from tensorkiln.compiler.expansions.elementwise import rewrite
from tensorkiln.compiler.expansions.terms import Term, element_of, where
from tensorkiln.compiler.mlir import operations
from tensorkiln.compiler.program import Program


def divide_with_signs(program: Program) -> None:
    for name, formula in (("stablehlo.divide", _quotient), ("stablehlo.remainder", _remainder)):
        for op in operations(program.module, name):
            if element_of(op.result).startswith("ui"):
                rewrite(op, formula)


def _quotient(x: Term, y: Term) -> Term:
    """Half of `x` has no sign bit, and twice its quotient is at most one short."""
    signed = x.element.removeprefix("u")
    divisor = y.to(signed)
    even = where(divisor < 0, 0, (x >> 1).to(signed) / divisor).to(x.element) << 1
    return where(x - even * y >= y, even + 1, even)


def _remainder(x: Term, y: Term) -> Term:
    return x - _quotient(x, y) * y
