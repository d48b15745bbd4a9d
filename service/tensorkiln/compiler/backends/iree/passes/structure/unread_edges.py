"""Cut off what a window that fits only once never reads.

IREE drops axes of size one, then takes the rest of the input for a mismatch with the window.
On CUDA and ROCm it refuses some convolutions with any such rest.
"""

from collections.abc import Sequence

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from tensorkiln.compiler.expansions.tensors import pairs_attribute
from tensorkiln.compiler.expansions.windows import Window
from tensorkiln.compiler.mlir import operations
from tensorkiln.compiler.program import Program


def trim_unread_edges(program: Program) -> None:
    for op in operations(program.module, "stablehlo.reduce_window"):
        _trim(op, Window.of(op), op.inputs[0].type.shape, fit_once=True)
    trim_convolutions(program, fit_once=True)


def trim_convolutions(program: Program, fit_once: bool = False) -> None:
    """With `fit_once`, only along the axes on which the kernel does."""
    for op in operations(program.module, "stablehlo.convolution"):
        axes = stablehlo.ConvDimensionNumbers(op.dimension_numbers).input_spatial_dimensions
        _trim(op, Window.of_convolution(op), [op.lhs.type.shape[axis] for axis in axes], fit_once)


def _trim(op: ir.OpView, window: Window, lengths: Sequence[int], fit_once: bool) -> None:
    padding = list(window.padding)
    for axis, (low, high) in enumerate(window.padding):
        if lengths[axis] > 0 and window.sizes[axis] > 0:
            padded = low + (lengths[axis] - 1) * window.base_dilations[axis] + high
            room = padded - (window.sizes[axis] - 1) * window.dilations[axis]
            steps, unread = divmod(room, window.strides[axis])
            if steps == 0 or (steps > 0 and not fit_once):
                padding[axis] = low, high - unread
    if padding != window.padding:
        op.attributes["padding"] = pairs_attribute(padding)
