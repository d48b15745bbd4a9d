"""Clamp the start of each dynamic slice and update.

XLA folds a slice of a slice into one, and clamps only the sum of their starts (openxla/xla#49121).
"""

import math

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from tensorkiln.compiler.mlir import before, operations
from tensorkiln.compiler.passes.narrow_indices import index_operands
from tensorkiln.compiler.program import Program
from tensorkiln.compiler.types import DTYPES


def clamp_slice_starts(program: Program) -> None:
    """All of them, since XLA also makes pairs as it simplifies what stands between."""
    for op in operations(
        program.module, "stablehlo.dynamic_slice", "stablehlo.dynamic_update_slice"
    ):
        first = index_operands(op).start
        whole, window = op.operands[0].type, (op.result if first == 1 else op.operands[1]).type
        if whole.has_static_shape and window.has_static_shape:
            with before(op):
                for axis, (size, taken) in enumerate(zip(whole.shape, window.shape, strict=True)):
                    op.operands[first + axis] = _clamped(op.operands[first + axis], [size - taken])
    for op in operations(program.module, "stablehlo.gather"):
        axes = stablehlo.GatherDimensionNumbers(op.dimension_numbers).start_index_map
        whole, indices = op.operand.type, op.start_indices.type
        # XLA makes a dynamic slice of a gather of one window.
        if (
            whole.has_static_shape
            and indices.has_static_shape
            and 0 < len(axes) == math.prod(indices.shape)
        ):
            lasts = [whole.shape[axis] - op.slice_sizes[axis] for axis in axes]
            with before(op):
                op.operands[1] = _clamped(op.start_indices, lasts)


def _clamped(starts: ir.Value, lasts: list[int]) -> ir.Value:
    dtype = DTYPES.get(str(starts.type.element_type))
    if dtype is None:  # narrower than a byte
        return starts
    high = np.array([min(last, np.iinfo(dtype).max) for last in lasts], dtype)
    low, high = (
        stablehlo.constant(ir.DenseElementsAttr.get(bound, type=starts.type))
        for bound in (0 * high, high)
    )
    return stablehlo.clamp(low, starts, high)
