"""Turn the negative padding of a `reduce_window` or a convolution into a slice of its inputs.

XLA aborts on some such windows, and reads past the input of some such convolutions. The pass is
shared, because the reference evaluator uses XLA too.
"""

from collections.abc import Sequence

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from tensorkiln.compiler.mlir import before, operations
from tensorkiln.compiler.program import Program


def crop_windows(program: Program) -> None:
    for op in operations(program.module, "stablehlo.reduce_window"):
        _crop(op, op.inputs, range(op.inputs[0].type.rank), op.base_dilations)
    for op in operations(program.module, "stablehlo.convolution"):
        axes = stablehlo.ConvDimensionNumbers(op.dimension_numbers).input_spatial_dimensions
        _crop(op, [op.lhs], axes, op.lhs_dilation)


def _crop(
    op: ir.OpView, inputs: Sequence[ir.Value], axes: Sequence[int], dilations: Sequence[int] | None
) -> None:
    type_ = inputs[0].type
    if op.padding is None or not axes or not type_.has_static_shape:
        return
    padding = np.reshape(list(ir.DenseIntElementsAttr(op.padding)), (-1, 2))
    if padding.min() >= 0:
        return
    starts, limits = [0] * type_.rank, list(type_.shape)
    for axis, dilation, edges in zip(axes, dilations or [1] * len(axes), padding, strict=True):
        starts[axis], limits[axis], edges[0], edges[1] = _cropped(limits[axis], dilation, *edges)
    with before(op):
        for i, tensor in enumerate(inputs):
            op.operands[i] = stablehlo.slice(tensor, starts, limits, [1] * type_.rank)
    op.attributes["padding"] = ir.DenseElementsAttr.get(padding)


def _cropped(length: int, dilation: int, low: int, high: int) -> tuple[int, int, int, int]:
    """The range of elements that stay along one axis, and the padding that is then around it."""
    start, dropped = (max(0, -(edge // dilation)) for edge in (low, high))
    if start + dropped >= length:
        dilated = max(0, (length - 1) * dilation + 1)
        return 0, 0, max(0, low + dilated + high), 0
    return start, length - dropped, low + start * dilation, high + dropped * dilation
