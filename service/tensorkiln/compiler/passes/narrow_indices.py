"""Give indices at least 32 bits.

XLA works out how far a scatter may start in the indices' own type. With i8 and a longer axis that
overflows, and it skips windows that are in range. IREE takes a narrow start for unsigned.
"""

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from tensorkiln.compiler.mlir import before, operations
from tensorkiln.compiler.program import Program

_BITS = 32


def widen_indices(program: Program) -> None:
    names = ("scatter", "gather", "dynamic_gather", "dynamic_slice", "dynamic_update_slice")
    for op in operations(program.module, *(f"stablehlo.{name}" for name in names)):
        for at in index_operands(op):
            if (type_ := op.operands[at].type).element_type.width < _BITS:
                with before(op):
                    wide = ir.RankedTensorType.get(type_.shape, ir.IntegerType.get_signless(_BITS))
                    op.operands[at] = stablehlo.convert(wide, op.operands[at])


def index_operands(op: ir.OpView) -> range:
    """Their positions, in a gather, a scatter, or a dynamic slice or update."""
    match op.operation.name:
        case "stablehlo.scatter":
            return range(len(op.results), len(op.results) + 1)
        case "stablehlo.dynamic_slice":
            return range(1, len(op.operands))
        case "stablehlo.dynamic_update_slice":
            return range(2, len(op.operands))
    return range(1, 2)
