"""Reverse a convolution's kernel beforehand.

IREE's depthwise form ignores `window_reversal`, and so does XLA where it makes a product of it.
"""

from jaxlib.mlir.dialects import stablehlo

from tensorkiln.compiler.mlir import before, operations
from tensorkiln.compiler.program import Program


def reverse_kernels(program: Program) -> None:
    for op in operations(program.module, "stablehlo.convolution", "stablehlo.dynamic_conv"):
        if op.window_reversal is not None and any(op.window_reversal):
            axes = stablehlo.ConvDimensionNumbers(op.dimension_numbers).kernel_spatial_dimensions
            flipped = [axis for axis, flag in zip(axes, op.window_reversal, strict=True) if flag]
            with before(op):
                op.operands[1] = stablehlo.reverse(op.rhs, flipped)
            del op.attributes["window_reversal"]
