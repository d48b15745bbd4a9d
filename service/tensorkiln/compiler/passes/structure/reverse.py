"""Reverse unsigned tensors as signless ones, since IREE refuses them."""

from jaxlib.mlir.dialects import stablehlo

from tensorkiln.compiler.mlir import operations, replace
from tensorkiln.compiler.passes.structure.tensors import before, convert, is_unsigned, signless
from tensorkiln.compiler.program import Program


def reverse_signless(program: Program) -> None:
    for op in operations(program.module, "stablehlo.reverse"):
        element = op.operand.type.element_type
        if is_unsigned(element):
            with before(op):
                bits = convert(op.operand, signless(element))
                result = convert(stablehlo.reverse(bits, op.dimensions), element)
            replace(op, [result])
