"""Convolutions and their transposes."""

from jax import lax

from tensorkiln.compiler.frontends.relay.lowerings.layers import factors
from tensorkiln.compiler.frontends.relay.lowerings.registry import lowers
from tensorkiln.compiler.frontends.relay.values import Array
from tensorkiln.relay.operators.convolution import Convolution
from tensorkiln.relay.operators.sizes import per_axis
from tensorkiln.relay.operators.windows import data_axes
from tensorkiln.relay.types import TensorType


def _convolve(
    data: Array,
    weight: Array,
    kernel_axes: list[int],
    conv: Convolution,
    dtype: str,
    **window: object,
) -> Array:
    count = data.ndim - 2
    layouts = (data_axes(conv.data_layout, count, data.ndim), kernel_axes, conv.result_axes(count))
    return lax.conv_general_dilated(
        *factors(data, weight, dtype),
        rhs_dilation=conv.gaps(count),
        dimension_numbers=lax.ConvDimensionNumbers(*map(tuple, layouts)),
        feature_group_count=conv.groups,
        preferred_element_type=dtype,
        **window,
    )


@lowers("nn.conv1d", "nn.conv2d", "nn.conv3d")
def convolution(data: Array, weight: Array, *, conv: Convolution, out: TensorType) -> Array:
    count = data.ndim - 2
    axes = conv.kernel_axes(count, weight.ndim)
    channels = data.shape[data_axes(conv.data_layout, count, data.ndim)[1]]
    if conv.is_depthwise(channels, weight.shape[axes[0]]) and weight.shape[axes[1]] != 1:
        weight = weight.transpose(axes)
        weight, axes = weight.reshape(-1, 1, *weight.shape[2:]), sorted(axes)
    return _convolve(
        data,
        weight,
        axes,
        conv,
        out.dtype,
        window_strides=conv.steps(count),
        padding=conv.pads(count),
    )


@lowers("nn.conv1d_transpose", "nn.conv2d_transpose", "nn.conv3d_transpose")
def transposed_convolution(
    data: Array,
    weight: Array,
    *,
    conv: Convolution,
    output_padding: tuple[int, ...],
    out: TensorType,
) -> Array:
    count = data.ndim - 2
    weight = weight.transpose(conv.kernel_axes(count, weight.ndim, "IO"))
    outputs, inputs, *kernel = weight.shape
    grouped = weight.reshape(outputs, conv.groups, inputs // conv.groups, *kernel).swapaxes(0, 1)
    weight = lax.rev(grouped.reshape(outputs * conv.groups, -1, *kernel), range(2, weight.ndim))
    extra = per_axis(output_padding, count, 0, "output_padding")
    padding = [
        (extent - 1 - before, extent - 1 - after + more)
        for extent, (before, after), more in zip(
            conv.extents(kernel), conv.pads(count), extra, strict=True
        )
    ]
    window = {"window_strides": [1] * count, "padding": padding, "lhs_dilation": conv.steps(count)}
    return _convolve(data, weight, list(range(weight.ndim)), conv, out.dtype, **window)
