"""Operators that change an image's resolution."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

from tensorkiln.relay.operators.registry import Count, Counts, Floats, OutDtype, Size, operator
from tensorkiln.relay.operators.sizes import divided, placed, product, require
from tensorkiln.relay.operators.windows import data_axes
from tensorkiln.relay.types import ANY, Dim, TensorType, Type

Method = Literal["nearest_neighbor", "linear", "bilinear", "trilinear", "cubic", "bicubic"]
Mapping = Literal[
    "half_pixel",
    "align_corners",
    "asymmetric",
    "pytorch_half_pixel",
    "tf_half_pixel_for_nn",
    "tf_crop_and_resize",
]
Rounding = Literal["", "round", "floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]


@dataclass(frozen=True)
class Resampling:
    roi: Floats = ()
    layout: str = ""
    method: Method = "linear"
    coordinate_transformation_mode: Mapping = "half_pixel"
    rounding_method: Rounding = "round"
    cubic_alpha: float = -0.5
    cubic_exclude: bool = False
    extrapolation_value: float = 0
    out_dtype: OutDtype = ""


def resized(x: TensorType, sizes: Sequence[Dim], layout: str, dtype: str = "") -> Type:
    axes = data_axes(layout, len(sizes), x.rank)
    require(all(x.shape[axis] != 0 for axis in axes[2:]), "the image is empty")
    return TensorType(placed([x.shape[axes[0]], x.shape[axes[1]], *sizes], axes), dtype or x.dtype)


def resize(count: int, x: TensorType, *, size: Counts, how: Resampling) -> Type:
    require(len(size) == count, f"size needs {count} entries")
    if how.coordinate_transformation_mode == "tf_crop_and_resize":
        require(len(how.roi) == 2 * count, f"roi needs {2 * count} entries")
    return resized(x, size, how.layout, how.out_dtype)


for _count in (1, 2, 3):
    operator(f"image.resize{_count}d")(partial(resize, _count))


def _scaled(x: TensorType, scales: list[float], layout: str) -> Type:
    require(all(0 < scale < 2**31 for scale in scales), "each scale must be positive and finite")
    sizes = [x.shape[axis] for axis in data_axes(layout, len(scales), x.rank)[2:]]
    scaled = [
        math.floor(size * scale + 0.5) if isinstance(size, int) else ANY
        for size, scale in zip(sizes, scales, strict=True)
    ]
    return resized(x, scaled, layout)


@operator("nn.upsampling")
def upsampling(
    x: TensorType,
    *,
    scale_h: float,
    scale_w: float,
    layout: str = "",
    method: Method = "nearest_neighbor",
    align_corners: bool = False,
) -> Type:
    return _scaled(x, [scale_h, scale_w], layout)


@operator("nn.upsampling3d")
def upsampling3d(
    x: TensorType,
    *,
    scale_d: float,
    scale_h: float,
    scale_w: float,
    layout: str = "",
    method: Method = "nearest_neighbor",
    coordinate_transformation_mode: Literal[
        "half_pixel", "align_corners", "asymmetric"
    ] = "half_pixel",
) -> Type:
    return _scaled(x, [scale_d, scale_h, scale_w], layout)


@operator("nn.depth_to_space")
def depth_to_space(
    x: TensorType, *, block_size: Count = 1, layout: str = "", mode: Literal["DCR", "CRD"] = "DCR"
) -> Type:
    axes = data_axes(layout, 2, x.rank)
    batch, channels, height, width = (x.shape[axis] for axis in axes)
    channels = divided(channels, block_size**2, "the channel count")
    sizes = [batch, channels, height * block_size, width * block_size]
    return TensorType(placed(sizes, axes), x.dtype)


@operator("nn.space_to_depth")
def space_to_depth(
    x: TensorType, *, block_size: Count = 1, layout: str = "", mode: str = ""
) -> Type:
    axes = data_axes(layout, 2, x.rank)
    batch, channels, *sizes = (x.shape[axis] for axis in axes)
    sizes = [divided(size, block_size, "the image's size") for size in sizes]
    return TensorType(placed([batch, channels * block_size**2, *sizes], axes), x.dtype)


@operator("vision.yolo_reorg")
def yolo_reorg(x: TensorType, *, stride: Count = 1) -> Type:
    result = space_to_depth(x, block_size=stride)
    divided(x.shape[1], stride**2, "the channel count")
    return result


@operator("nn.space_to_batch_nd")
def space_to_batch(
    x: TensorType,
    *,
    paddings: tuple[tuple[Size, Size], ...],
    block_shape: Counts = (1, 1),
    pad_value: float = 0,
) -> Type:
    require(len(block_shape) == len(paddings) < x.rank, "each blocked axis needs its padding")
    sizes = [
        divided(size + sum(pad), block, "the padded size")
        for size, pad, block in zip(x.shape[1:], paddings, block_shape, strict=False)
    ]
    batch = x.shape[0] * product(block_shape)
    return TensorType([batch, *sizes, *x.shape[1 + len(sizes) :]], x.dtype)


@operator("nn.batch_to_space_nd")
def batch_to_space(
    x: TensorType, *, crops: tuple[tuple[Size, Size], ...], block_shape: Counts = (1, 1)
) -> Type:
    require(len(block_shape) == len(crops) < x.rank, "each blocked axis needs its crops")
    sizes = [
        n * block - sum(c) for n, c, block in zip(x.shape[1:], crops, block_shape, strict=False)
    ]
    require(all(not isinstance(n, int) or n >= 0 for n in sizes), "it crops more than there is")
    batch = divided(x.shape[0], product(block_shape), "the batch size")
    return TensorType([batch, *sizes, *x.shape[1 + len(sizes) :]], x.dtype)
