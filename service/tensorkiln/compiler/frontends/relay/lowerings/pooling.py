"""Pools."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorkiln.compiler.frontends.relay.lowerings.elementwise import divide
from tensorkiln.compiler.frontends.relay.lowerings.reductions import average
from tensorkiln.compiler.frontends.relay.lowerings.registry import along, is_float, lowers, widened
from tensorkiln.compiler.frontends.relay.values import Array
from tensorkiln.relay.operators.pooling import Pool
from tensorkiln.relay.operators.sizes import placed
from tensorkiln.relay.operators.windows import data_axes
from tensorkiln.relay.types import TensorType


def _pooled(x: Array, start: object, combine: Callable[..., Array], pool: Pool) -> Array:
    count = x.ndim - 2
    axes, steps = data_axes(pool.layout, count, x.ndim), pool.steps(count)
    pads = [
        (a, b + (step - 1) * pool.ceil_mode)
        for (a, b), step in zip(pool.pads(count), steps, strict=True)
    ]
    return lax.reduce_window(
        x,
        np.array(start, x.dtype),
        combine,
        placed([1, 1, *pool.kernel(count)], axes),
        placed([1, 1, *steps], axes),
        placed([(0, 0), (0, 0), *pads], axes),
        window_dilation=placed([1, 1, *pool.gaps(count)], axes),
    )


@lowers("nn.max_pool1d", "nn.max_pool2d", "nn.max_pool3d")
def max_pool(x: Array, *, pool: Pool) -> Array:
    x = x.astype(np.uint8) if x.dtype.name == "bool" else x
    return _pooled(x, -np.inf if is_float(x) else np.iinfo(x.dtype).min, lax.max, pool)


@lowers("nn.avg_pool1d", "nn.avg_pool2d", "nn.avg_pool3d")
def avg_pool(x: Array, *, pool: Pool, count_include_pad: bool) -> Array:
    count, sums = x.ndim - 2, _pooled(widened(x), 0, lax.add, pool)
    cells: Array = np.array(1)
    kernel: list[Any] = pool.kernel(count)
    for axis, width, step, gap, (before, after) in zip(
        data_axes(pool.layout, count, x.ndim)[2:],
        kernel,
        pool.steps(count),
        pool.gaps(count),
        pool.pads(count),
        strict=True,
    ):
        if not (before or after or pool.ceil_mode):
            cells = cells * width
            continue
        places = np.add.outer(
            np.arange(int(sums.shape[axis])) * step - before, np.arange(width) * gap
        )
        low, high = (-before, x.shape[axis] + after) if count_include_pad else (0, x.shape[axis])
        cells = cells * along(((low <= places) & (places < high)).sum(1), axis, x.ndim)
    return divide(sums, np.maximum(cells, 1).astype(sums.dtype))


def _adaptive(is_average: bool, x: Array, *, layout: str, out: TensorType) -> Array:
    axes = data_axes(layout, x.ndim - 2, x.ndim)[2:]
    if all(out.shape[axis] == 1 for axis in axes):
        return average(x, tuple(axes)) if is_average else jnp.max(x, axes, keepdims=True)
    x = widened(x) if is_average else x
    reduce = partial(jnp.sum, dtype=x.dtype) if is_average else jnp.max
    cells: Array = np.array(1)
    for axis in axes:
        size: Any = x.shape[axis]
        parts: Any = out.shape[axis]
        if size % parts == 0:
            x = reduce(x.reshape(*x.shape[:axis], parts, -1, *x.shape[axis + 1 :]), axis + 1)
            cells = cells * (size // parts)
            continue
        spans = [(i * size // parts, -(-(i + 1) * size // parts)) for i in range(parts)]
        pieces = [
            reduce(lax.slice_in_dim(x, *span, axis=axis), axis, keepdims=True) for span in spans
        ]
        x = lax.concatenate(pieces, axis)
        cells = cells * along(np.array([end - start for start, end in spans]), axis, x.ndim)
    return divide(x, cells.astype(x.dtype)) if is_average else x


for _kind in ("avg", "max"):
    _names = [f"nn.adaptive_{_kind}_pool{count}d" for count in (1, 2, 3)]
    lowers(*_names, f"nn.global_{_kind}_pool2d")(partial(_adaptive, _kind == "avg"))
