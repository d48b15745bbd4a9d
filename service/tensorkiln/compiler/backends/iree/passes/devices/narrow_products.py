"""Widen the operands of bf16 and integer products in a kernel of their own, for SPIR-V.

IREE loads several narrow values as one word. It then cannot unpack bf16, and drops the sign of i8.
"""

from jaxlib.mlir import ir

from tensorkiln.compiler.backends.iree.passes.hiding import hide_operands, hide_results
from tensorkiln.compiler.expansions.contractions import CONTRACTIONS
from tensorkiln.compiler.expansions.retyping import compute_in
from tensorkiln.compiler.expansions.tensors import maker
from tensorkiln.compiler.expansions.terms import Term, element_of, is_float
from tensorkiln.compiler.mlir import before, operations
from tensorkiln.compiler.program import Program

# Sums of products wrap alike with or without a sign, and some unsigned convolutions come out wrong.
_WIDE = {"bf16": "f32", "ui64": "i64", **dict.fromkeys(("i8", "i16", "ui8", "ui16", "ui32"), "i32")}


def widen_narrow_products(program: Program) -> None:
    for op in operations(program.module, *CONTRACTIONS):
        total = _WIDE.get(element_of(op.result), element_of(op.result))
        # IREE would fuse an earlier widening into an integer product, and drop the sign there too.
        if is_float(total) and not any(map(_holds_bf16, op.operands[:2])):
            continue
        for index, operand in enumerate(op.operands[:2]):
            with before(op):
                op.operands[index] = Term(operand).to(total).value
            hide_operands(op, [index])
        compute_in(op.result, total)
        hide_results(op)


def _holds_bf16(value: ir.Value) -> bool:
    conversion = maker(value, "stablehlo.convert")
    return "bf16" in (element_of(value), conversion and element_of(conversion.operand))
