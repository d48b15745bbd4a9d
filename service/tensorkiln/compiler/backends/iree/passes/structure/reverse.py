"""The reversals that IREE refuses: of unsigned tensors, and fused with a strided slice."""

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from tensorkiln.compiler.backends.iree.passes.hiding import hide_operands
from tensorkiln.compiler.expansions.tensors import (
    convert,
    is_unsigned,
    maker,
    signless,
)
from tensorkiln.compiler.mlir import before, operations, replace
from tensorkiln.compiler.program import Program


def reverse_signless(program: Program) -> None:
    for op in operations(program.module, "stablehlo.reverse"):
        cut = maker(op.operand, "stablehlo.slice")
        if cut and _has_gaps(cut) and op.operand.type.has_static_shape:
            hide_operands(op, [0])
        element = op.operand.type.element_type
        if is_unsigned(element):
            with before(op):
                bits = convert(op.operand, signless(element))
                result = convert(stablehlo.reverse(bits, op.dimensions), element)
            replace(op, [result])


def _has_gaps(cut: ir.OpView) -> bool:
    """A column has a stride too."""
    is_column = cut.result.type.shape[-1:] == [1] != cut.operand.type.shape[-1:]
    return is_column or bool(set(cut.strides) - {1})
