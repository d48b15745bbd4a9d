"""Keep the start of each gathered or dynamic slice in range, as StableHLO demands.

IREE does not clamp a gather of whole rows, so it reads past the buffer. It takes the unsigned
indices of gathers, and the 64-bit ones of dynamic slices, for signed.
"""

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from tensorkiln.compiler.expansions.indices import narrow, require_indexable
from tensorkiln.compiler.expansions.tensors import (
    difference,
    full_like,
    is_unsigned,
    shape_of,
)
from tensorkiln.compiler.mlir import before, operations
from tensorkiln.compiler.passes.narrow_indices import index_operands
from tensorkiln.compiler.program import Program


def clamp_gathers(program: Program) -> None:
    for op in operations(program.module, "stablehlo.gather", "stablehlo.dynamic_gather"):
        with before(op):
            op.operands[1] = _clamped(op)


def narrow_slice_starts(program: Program) -> None:
    for op in operations(
        program.module, "stablehlo.dynamic_slice", "stablehlo.dynamic_update_slice"
    ):
        for i in index_operands(op):
            if is_unsigned(op.operands[i].type.element_type):
                require_indexable(op, max(op.operand.type.shape))
                with before(op):
                    op.operands[i] = narrow(op.operands[i])


def _clamped(op: ir.OpView) -> ir.Value:
    numbers = stablehlo.GatherDimensionNumbers(op.dimension_numbers)
    for axis in numbers.start_index_map:
        require_indexable(op, op.operand.type.shape[axis])
    indices = narrow(op.start_indices)
    # Every other form is clamped by IREE itself.
    if numbers.start_index_map != [0] or 0 not in numbers.collapsed_slice_dims:
        return indices
    last = difference(shape_of(op.operand)[0], 1)
    indices = stablehlo.minimum(indices, full_like(indices, last))
    return stablehlo.maximum(indices, full_like(indices, 0))
