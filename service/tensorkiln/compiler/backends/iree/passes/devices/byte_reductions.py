"""Reduce 8-bit integers in 32 bits, on ROCm. LLVM crashes where threads exchange single bytes.

Sums and products wrap alike, whether they are cut to 8 bits at each step or at the end.
"""

from tensorkiln.compiler.expansions.contractions import CONTRACTIONS
from tensorkiln.compiler.expansions.reductions import accumulate_in, accumulates
from tensorkiln.compiler.expansions.retyping import compute_in
from tensorkiln.compiler.expansions.terms import Term, element_of
from tensorkiln.compiler.mlir import before, operations
from tensorkiln.compiler.program import Program

_WIDE = {"i8": "i32", "ui8": "ui32"}
_COMBINERS = ("add", "multiply", "maximum", "minimum", "and", "or", "xor")


def widen_byte_reductions(program: Program) -> None:
    for op in operations(program.module, "stablehlo.reduce"):
        if accumulates(op, *_COMBINERS) and (wide := _WIDE.get(element_of(op.result))):
            accumulate_in(op, wide)
    for op in operations(program.module, *CONTRACTIONS):
        if element_of(op.result) in _WIDE:
            for index, operand in enumerate(op.operands[:2]):
                with before(op):
                    op.operands[index] = Term(operand).to("i32").value
            compute_in(op.result, "i32")
