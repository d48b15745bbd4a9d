"""Reads by NumPy's indices, and by computed offsets."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from fuzz.draw import Draw, require
from fuzz.rules.jax.calls import LINEAR, Call, rule
from fuzz.rules.shapes import with_size
from fuzz.values import Shape, Value


@dataclass(frozen=True)
class Index:
    """What goes between square brackets. Values stand for arrays that come at run time."""

    items: Sequence[Any]

    @property
    def extras(self) -> list[Value]:
        return [item for item in self.items if isinstance(item, Value)]

    def filled(self, arrays: Sequence[Any]) -> tuple[Any, ...]:
        left = iter(arrays)
        return tuple(next(left) if isinstance(item, Value) else item for item in self.items)

    def shape_in(self, x: Value) -> Shape:
        zeros = [np.zeros(value.shape, int) for value in self.extras]
        return tuple(np.broadcast_to(0, x.shape)[self.filled(zeros)].shape)


def basic_index(d: Draw, x: Value) -> Index:
    axes = d.subset(range(x.rank), min(x.rank, d.chance(0.95)), 3)
    return Index([_item(d, n) if axis in axes else slice(None) for axis, n in enumerate(x.shape)])


def array_index(d: Draw, x: Value, is_unique: bool) -> Index:
    """With arrays on one or two axes. Some of their indices are negative or out of range."""
    items: list[Any] = [_item(d, size) if d.chance(0.2) else slice(None) for size in x.shape]
    first, *others = d.subset(range(x.rank), 1, 2)
    size, beyond = x.shape[first], 2 * d.chance(0.25)
    if is_unique:
        places = d.arrays.permutation(size + beyond)[: d.one_of(size, d.length(size))]
        places -= size * ((places < size) & (d.arrays.random(places.shape) < 0.2))
        items[first] = d.given(places.astype("int32"), constant=0.4)
    else:
        shape = [d.size() for _ in range(d.one_of(0, 1, 1, 1, 2))]
        dtype = d.one_of("int32", "int32", d.dtype("iu")) if size < 100 else "int32"
        items[first] = d.integers(shape, -size, size - 1 + beyond, dtype)
    for axis in others:
        items[axis] = d.integers(items[first].shape, 0, x.shape[axis] - 1)
    return Index(items)


def offsets(d: Draw, x: Value) -> tuple[Value, Callable[[Any], list[Any]]]:
    """A scalar, and a function from it to a start on each axis. Starts out of range are clamped."""

    def formula(size: int) -> Callable[[Any], Any]:
        fixed = d.randrange(size)
        options: list[Callable[[Any], Any]] = [lambda i: i, lambda i: i + 1, lambda i: 2 * i - 1]
        options += [lambda i: i % size, lambda i: jnp.int32(fixed), *[lambda i: jnp.int32(0)] * 3]
        return d.choice(options)

    formulas = [formula(size) for size in x.shape]
    return d.integers((), -1, 5), lambda i: [formula(i) for formula in formulas]


def _item(d: Draw, size: int) -> slice | int:
    if d.chance(0.2):
        return d.randrange(-size, size)
    if d.is_round and d.chance(0.7):
        start = d.randint(0, size - (length := d.length(size)))
        return slice(start, start + length)
    if size > 1 and d.chance(0.4):
        by = d.randint(1, min(size - 1, 3))
        return d.one_of(slice(by, None), slice(None, -by))
    start = d.one_of(0, d.randrange(size))
    stop = d.one_of(size, d.randint(start + d.chance(0.95), size))
    step = d.one_of(1, 1, 1, 2, 2, 3, -1, -1, -2)
    return slice(start, stop, step) if step > 0 else slice(stop - 1, start - size - 1, step)


@rule(LINEAR, weight=8)
def slice_(d: Draw, x: Value) -> Call:
    require(x.rank)
    index = list(basic_index(d, x).items)
    if d.chance(0.1):
        index.insert(d.axis(x), None)
    return Call(lambda a: a[tuple(index)], x.bound)


@rule(LINEAR, weight=1.5, kinds="ifc")
def difference(d: Draw, x: Value) -> Call:
    axis = d.axis(x)
    return Call(lambda a: jnp.diff(a, axis=axis), 2 * x.bound)


@rule(LINEAR, weight=2.5)
def gather(d: Draw, x: Value) -> Call:
    index = array_index(d, x, is_unique=False)
    mode: Any = d.one_of({}, {}, {"mode": "clip"}, {"mode": "fill", "fill_value": 1})
    return Call(lambda a, *at: a.at[index.filled(at)].get(**mode), x.bound, index.extras)


@rule(LINEAR, weight=2)
def take(d: Draw, x: Value) -> Call:
    axis, mode = d.axis(x), d.one_of("clip", "wrap", "fill")
    at = d.integers([d.size() for _ in range(d.one_of(0, 1, 1, 2))], -2, x.shape[axis] + 1)
    return Call(lambda a, i: jnp.take(a, i, axis, mode=mode, fill_value=0), x.bound, [at])


@rule(LINEAR, weight=1.5)
def take_along_axis(d: Draw, x: Value) -> Call:
    axis = d.axis(x)
    shape = with_size(x.shape, axis, d.one_of(1, x.shape[axis], d.size()))
    at = d.integers(shape, 0, x.shape[axis] - 1)
    return Call(lambda a, i: jnp.take_along_axis(a, i, axis), x.bound, [at])


@rule(LINEAR, weight=2.5)
def dynamic_slice(d: Draw, x: Value) -> Call:
    require(x.rank)
    sizes = [d.one_of(size, d.length(size)) for size in x.shape]
    scalar, starts = offsets(d, x)
    return Call(lambda a, i: lax.dynamic_slice(a, starts(i), sizes), x.bound, [scalar])


@rule(kinds="iuf")
def index_by_value(d: Draw, x: Value) -> Call:
    axis = d.axis(x)
    others = tuple(other for other in range(x.rank) if other != axis)
    return Call(lambda a: jnp.take(a, a.max(others).argmin(), axis), x.bound)


@rule(kinds="iu")
def look_up(d: Draw, x: Value) -> Call:
    table = d.operand([d.size() for _ in range(d.randint(1, 2))], d.dtype())
    return Call(lambda a, t: t[a.astype("int32") % len(t)], table.bound, [table])
