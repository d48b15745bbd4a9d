"""Updates in place, many of which read the tensor that they update."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from fuzz.draw import Draw, require
from fuzz.rules.jax.calls import KEEPS_TYPE, LINEAR, Call, rule
from fuzz.rules.jax.elementwise import broadcasts_to
from fuzz.rules.jax.indexing import Index, array_index, basic_index, offsets
from fuzz.rules.jax.layout import part_of
from fuzz.rules.shapes import with_size
from fuzz.values import Shape, Value


def _update(d: Draw, x: Value, shape: Shape) -> Call:
    """The new elements: a part of `x` itself, a function of one, or another value."""
    if d.chance(0.5) and 0 < math.prod(shape) <= x.size:
        part = part_of(d, x, shape)
        if x.kind != "b" and d.chance(0.3):
            return Call(lambda a: part(a) * 2 + 1, 2 * x.bound + 1)
        return Call(part, x.bound)
    y = d.operand(shape, x.dtype)
    return Call(lambda _, b: b, y.bound, [y])


def _at(d: Draw, x: Value, index: Index, method: str, repeats: int = 1) -> Call:
    require(x.kind != "b" or method not in ("add", "multiply"))
    update = _update(d, x, broadcasts_to(d, index.shape_in(x)))
    count = len(index.extras)

    def function(a: Any, *extras: Any) -> Any:
        place = a.at[index.filled(extras[:count])]
        return getattr(place, method)(update.function(a, *extras[count:]))

    bounds = {"add": x.bound + repeats * update.bound, "multiply": x.bound * update.bound}
    bound = bounds.get(method, max(x.bound, update.bound))
    return Call(function, bound, [*index.extras, *update.extras])


@rule(KEEPS_TYPE, LINEAR, weight=6)
def set_slice(d: Draw, x: Value) -> Call:
    return _at(d, x, basic_index(d, x), "set")


@rule(KEEPS_TYPE, LINEAR, weight=3)
def add_to_slice(d: Draw, x: Value) -> Call:
    return _at(d, x, basic_index(d, x), "add")


@rule(KEEPS_TYPE, weight=2, kinds="biuf")
def combine_slice(d: Draw, x: Value) -> Call:
    return _at(d, x, basic_index(d, x), d.one_of("multiply", "min", "max"))


@rule(KEEPS_TYPE, weight=2)
def scatter_once(d: Draw, x: Value) -> Call:
    return _at(d, x, array_index(d, x, is_unique=True), d.one_of("set", "set", "multiply"))


@rule(KEEPS_TYPE, weight=3, kinds="biuf")
def scatter_repeatedly(d: Draw, x: Value) -> Call:
    index = array_index(d, x, is_unique=False)
    return _at(d, x, index, d.one_of("add", "add", "min", "max"), index.extras[0].size)


@rule(KEEPS_TYPE, LINEAR, weight=4)
def dynamic_update_slice(d: Draw, x: Value) -> Call:
    require(x.rank)
    sizes = tuple(d.one_of(size, max(size - 1, 1), d.length(size)) for size in x.shape)
    update, (scalar, starts) = _update(d, x, sizes), offsets(d, x)
    return Call(
        lambda a, i, *rest: lax.dynamic_update_slice(a, update.function(a, *rest), starts(i)),
        max(x.bound, update.bound),
        [scalar, *update.extras],
    )


@rule(KEEPS_TYPE, weight=0.5)
def put_along_axis(d: Draw, x: Value) -> Call:
    axis = d.axis(x)
    at = d.integers(with_size(x.shape, axis, 1), 0, x.shape[axis] - 1)
    y = d.operand(at.shape, x.dtype)
    return Call(
        lambda a, i, b: jnp.put_along_axis(a, i, b, axis, inplace=False),
        max(x.bound, y.bound),
        [at, y],
    )


@rule(LINEAR, kinds="iufc")
def segment_sum(d: Draw, x: Value) -> Call:
    require(x.rank)
    count = d.size()
    segments = d.integers(x.shape[:1], 0, count)
    return Call(lambda a, i: jax.ops.segment_sum(a, i, count), x.bound * x.shape[0], [segments])


@rule(weight=0.5, kinds="i")
def count_values(d: Draw, x: Value) -> Call:
    size = d.size()
    functions: list[Callable[[Any], Any]] = [
        lambda a: jnp.bincount(a.ravel().astype("int32"), length=size),
        lambda a: jnp.nonzero(a.ravel(), size=size),
    ]
    return Call(d.choice(functions), x.size)
