"""Convolutions and their transposes, with one to three spatial axes."""

from dataclasses import dataclass
from functools import partial

from tensorkiln.relay.operators.layers import product_dtype
from tensorkiln.relay.operators.registry import Count, Counts, OutDtype, Sizes, operator
from tensorkiln.relay.operators.sizes import (
    agree,
    agree_all,
    divided,
    layout_axes,
    per_axis,
    placed,
    require,
)
from tensorkiln.relay.operators.windows import Window, data_axes, spatial_letters
from tensorkiln.relay.types import Dim, TensorType, Type


@dataclass(frozen=True, kw_only=True)
class Convolution(Window):
    groups: Count = 1
    channels: int | None = None
    kernel_size: Counts = ()
    data_layout: str = ""
    kernel_layout: str = ""
    out_dtype: OutDtype = ""

    def kernel_axes(self, count: int, rank: int, default: str = "OI") -> list[int]:
        """The O axis, the I axis, and then the spatial ones."""
        spatial = spatial_letters(count)
        return layout_axes(self.kernel_layout or default + spatial, "OI" + spatial, rank)

    def result_axes(self, count: int) -> list[int]:
        return data_axes(self.out_layout or self.data_layout, count, count + 2)

    def is_depthwise(self, channels: Dim, outputs: Dim) -> bool:
        """Whether a weight whose O size is `outputs` is (channels, multiplier, ...)."""
        return self.groups > 1 and self.groups == channels == outputs


def _data_sizes(count: int, data: TensorType, conv: Convolution) -> list[Dim]:
    return [data.shape[axis] for axis in data_axes(conv.data_layout, count, data.rank)]


def _result(
    data: TensorType, weight: TensorType, conv: Convolution, sizes: list[Dim], kernel: list[Dim]
) -> Type:
    if conv.channels is not None:
        agree(conv.channels, sizes[1], "`channels` and the weight's outputs")
    if conv.kernel_size:
        declared = per_axis(conv.kernel_size, len(kernel), 1, "kernel_size")
        agree_all(declared, kernel, "kernel_size and the weight's sizes")
    dtype = product_dtype(data, weight, conv.out_dtype)
    return TensorType(placed(sizes, conv.result_axes(len(kernel))), dtype)


def convolution(count: int, data: TensorType, weight: TensorType, *, conv: Convolution) -> Type:
    batch, channels, *sizes = _data_sizes(count, data, conv)
    outputs, inputs, *kernel = (weight.shape[i] for i in conv.kernel_axes(count, weight.rank))
    if conv.is_depthwise(channels, outputs):
        outputs = outputs * inputs
    else:
        agree(channels, inputs * conv.groups, "data's and the weight's input channels")
        divided(outputs, conv.groups, "the output channel count")
    return _result(data, weight, conv, [batch, outputs, *conv.positions(sizes, kernel)], kernel)


def transposed_convolution(
    count: int,
    data: TensorType,
    weight: TensorType,
    *,
    conv: Convolution,
    output_padding: Sizes = (),
) -> Type:
    batch, channels, *sizes = _data_sizes(count, data, conv)
    outputs, inputs, *kernel = (weight.shape[i] for i in conv.kernel_axes(count, weight.rank, "IO"))
    divided(agree(channels, inputs, "input channels"), conv.groups, "the channel count")
    extra = per_axis(output_padding, count, 0, "output_padding")
    grown = [
        (size - 1) * step + extent - sum(pad) + more
        for size, step, extent, pad, more in zip(
            sizes, conv.steps(count), conv.extents(kernel), conv.pads(count), extra, strict=True
        )
    ]
    require(all(not isinstance(n, int) or n > 0 for n in grown), "the padding leaves no result")
    return _result(data, weight, conv, [batch, outputs * conv.groups, *grown], kernel)


def _weight(
    count: int, default: str, data: TensorType, *, conv: Convolution, **_: object
) -> list[Type]:
    if conv.channels is None or not conv.kernel_size:
        return []
    channels, outputs = _data_sizes(count, data, conv)[1], conv.channels
    if default == "IO":
        sizes = [divided(outputs, conv.groups, "`channels`"), channels]
    elif conv.groups > 1 and conv.groups == channels:
        sizes = [channels, divided(outputs, channels, "`channels`")]
    else:
        sizes = [outputs, divided(channels, conv.groups, "the channel count")]
    sizes += per_axis(conv.kernel_size, count, 1, "kernel_size")
    return [TensorType(placed(sizes, conv.kernel_axes(count, count + 2, default)), data.dtype)]


for _count in (1, 2, 3):
    operator(f"nn.conv{_count}d", weights=partial(_weight, _count, "OI"))(
        partial(convolution, _count)
    )
    operator(f"nn.conv{_count}d_transpose", weights=partial(_weight, _count, "IO"))(
        partial(transposed_convolution, _count)
    )
