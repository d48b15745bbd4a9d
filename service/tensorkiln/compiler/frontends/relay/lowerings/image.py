"""Operators that change an image's resolution.

Resizing goes one axis at a time, by positions and weights that are worked out at compile time,
in float32 as TVM does, so that a position on a boundary falls the same way.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorkiln.compiler.frontends.relay.lowerings.registry import along, is_float, lowers, widened
from tensorkiln.compiler.frontends.relay.values import Array
from tensorkiln.relay.operators.image import Mapping, Method, Resampling
from tensorkiln.relay.operators.sizes import placed
from tensorkiln.relay.operators.windows import data_axes
from tensorkiln.relay.types import TensorType

_NUDGE = np.float32(1e-5)


def _positions(size: int, count: int, mapping: Mapping, roi: tuple[float, ...]) -> Array:
    """Where in the source each of the result's `count` cells lies."""
    cells, scale = np.arange(count, dtype=np.float32), np.float32(size) / np.float32(count)
    if mapping == "tf_crop_and_resize":
        start, end = np.array(roi, np.float32)
        if count == 1:
            return cells + 0.5 * (start + end) * (size - 1)
        return start * (size - 1) + cells * (end - start) * (size - 1) / (count - 1)
    return {
        "half_pixel": (cells + 0.5) * scale - 0.5,
        "pytorch_half_pixel": (cells + 0.5) * scale - 0.5 if count > 1 else cells,
        "tf_half_pixel_for_nn": (cells + 0.5) * scale,
        "asymmetric": cells * scale,
        "align_corners": np.float32(size - 1) / np.float32(max(count - 1, 1)) * cells,
    }[mapping]


def _nearest(positions: Array, how: Resampling) -> Array:
    usual = "round" if how.coordinate_transformation_mode == "align_corners" else "floor"
    return {
        "round": np.floor(positions.astype(np.float64) + 0.5),
        "round_prefer_ceil": np.floor(positions + 0.5),
        "round_prefer_floor": np.ceil(positions - 0.5),
        "floor": np.floor(positions + _NUDGE),
        "ceil": np.ceil(positions - _NUDGE),
    }[how.rounding_method or usual]


def _cubic_taps(positions: Array, size: int, how: Resampling) -> list[tuple[Array, Array]]:
    """Keys' kernel, over the four nearest cells."""
    cells = np.floor(positions) + np.arange(-1, 3)[:, None]
    gap, alpha = np.abs(cells - positions), how.cubic_alpha
    near, far = (
        ((alpha + 2) * gap - alpha - 3) * gap**2 + 1,
        (((gap - 5) * gap + 8) * gap - 4) * alpha,
    )
    weights = np.where(gap <= 1, near, far)
    if how.cubic_exclude:
        weights *= (cells >= 0) & (cells < size)
        weights /= weights.sum(0)
    return list(zip(cells, weights, strict=True))


def _picked(x: Array, cells: Array, axis: int) -> Array:
    size = x.shape[axis]
    cells = np.clip(cells, 0, size - 1).astype(np.int32)
    if np.array_equal(cells, np.repeat(np.arange(size), len(cells) // size)):
        return x if len(cells) == size else jnp.repeat(x, len(cells) // size, axis)
    return jnp.take(x, cells, axis, mode="clip")


@lowers("image.resize1d", "image.resize2d", "image.resize3d")
def resize(x: Array, *, how: Resampling, out: TensorType) -> Array:
    count = x.ndim - 2
    if how.method != "nearest_neighbor":
        x = widened(x) if is_float(x) else x.astype(np.float32)
    outside: Array = np.array(False)
    for index, axis in enumerate(data_axes(how.layout, count, x.ndim)[2:]):
        size: Any = int(x.shape[axis])
        wanted: Any = out.shape[axis]
        positions = _positions(
            size, wanted, how.coordinate_transformation_mode, how.roi[index::count]
        )
        outside = outside | along((positions < 0) | (positions > size - 1), axis, x.ndim)
        if how.method == "nearest_neighbor":
            x = _picked(x, _nearest(positions, how), axis)
        elif "cubic" in how.method:
            taps = _cubic_taps(positions, size, how)
            x = sum(
                _picked(x, cells, axis) * along(w.astype(x.dtype), axis, x.ndim)
                for cells, w in taps
            )
        else:
            cells = np.floor(positions)
            low, high = _picked(x, cells, axis), _picked(x, cells + 1, axis)
            x = low + (high - low) * along(positions - cells, axis, x.ndim)
    if how.coordinate_transformation_mode == "tf_crop_and_resize":
        return jnp.where(outside, np.array(how.extrapolation_value).astype(x.dtype), x)
    return x


@lowers("nn.upsampling", "nn.upsampling3d")
def upsampling(
    x: Array,
    *,
    layout: str,
    method: Method,
    out: TensorType,
    align_corners: bool = False,
    coordinate_transformation_mode: Mapping = "asymmetric",
) -> Array:
    mapping = "align_corners" if align_corners else coordinate_transformation_mode
    return resize(x, how=Resampling((), layout, method, mapping, ""), out=out)


@lowers("nn.depth_to_space")
def depth_to_space(x: Array, *, block_size: int, layout: str, mode: str) -> Array:
    axes, n = data_axes(layout, 2, 4), block_size
    batch, channels, height, width = (x := x.transpose(axes)).shape
    depth = channels // n**2
    if mode == "DCR":
        x = x.reshape(batch, n, n, depth, height, width).transpose(0, 3, 4, 1, 5, 2)
    else:
        x = x.reshape(batch, depth, n, n, height, width).transpose(0, 1, 4, 2, 5, 3)
    return x.reshape(batch, depth, height * n, width * n).transpose(placed(range(4), axes))


@lowers("nn.space_to_depth")
def space_to_depth(x: Array, *, block_size: int, layout: str) -> Array:
    axes, n = data_axes(layout, 2, 4), block_size
    batch, channels, height, width = (x := x.transpose(axes)).shape
    x = x.reshape(batch, channels, height // n, n, width // n, n).transpose(0, 3, 5, 1, 2, 4)
    return x.reshape(batch, channels * n**2, height // n, width // n).transpose(
        placed(range(4), axes)
    )


@lowers("vision.yolo_reorg")
def yolo_reorg(x: Array, *, stride: int, out: TensorType) -> Array:
    """Darknet's layer, which reads its input as if it had fewer, larger channels."""
    batch, channels, height, width = x.shape
    x = x.reshape(batch, channels // stride**2, height * stride, width * stride)
    return space_to_depth(x, block_size=stride, layout="").reshape(out.shape)


@lowers("nn.space_to_batch_nd")
def space_to_batch(
    x: Array,
    *,
    paddings: tuple[tuple[int, int], ...],
    block_shape: tuple[int, ...],
    pad_value: float,
    out: TensorType,
) -> Array:
    count = len(block_shape)
    pads = [(0, 0), *paddings, *[(0, 0)] * (x.ndim - count - 1)]
    x = lax.pad(x, np.array(pad_value).astype(x.dtype), [(*pad, 0) for pad in pads])
    pairs = [n for pair in zip(out.shape[1:], block_shape, strict=False) for n in pair]
    x = x.reshape(x.shape[0], *pairs, *x.shape[count + 1 :])
    return jnp.moveaxis(x, range(2, 2 * count + 1, 2), range(count)).reshape(out.shape)


@lowers("nn.batch_to_space_nd")
def batch_to_space(
    x: Array, *, crops: tuple[tuple[int, int], ...], block_shape: tuple[int, ...], out: TensorType
) -> Array:
    count, rest = len(block_shape), x.shape[len(block_shape) + 1 :]
    sizes = [size * block for size, block in zip(x.shape[1:], block_shape, strict=False)]
    x = x.reshape(*block_shape, out.shape[0], *x.shape[1:])
    x = jnp.moveaxis(x, range(count), range(2, 2 * count + 1, 2)).reshape(
        out.shape[0], *sizes, *rest
    )
    starts = [0, *(crop[0] for crop in crops), *[0] * len(rest)]
    return lax.slice(
        x, starts, [start + size for start, size in zip(starts, out.shape, strict=True)]
    )
