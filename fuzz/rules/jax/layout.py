"""Operations that only move elements."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from fuzz.draw import Draw, require
from fuzz.rules.jax.calls import KEEPS_TYPE, LINEAR, Call, rule
from fuzz.rules.shapes import regrouped, with_size
from fuzz.values import Value


@rule(LINEAR, weight=5)
def reshape(d: Draw, x: Value) -> Call:
    shape = regrouped(d, x.shape)
    return Call(lambda a: a.reshape(shape), x.bound)


@rule(LINEAR, weight=5)
def transpose(d: Draw, x: Value) -> Call:
    require(x.rank > 1)
    order = d.shuffled(range(x.rank))
    return Call(lambda a: a.transpose(order), x.bound)


@rule(KEEPS_TYPE, LINEAR, weight=2.5)
def flip(d: Draw, x: Value) -> Call:
    axes = d.subset(range(x.rank), 1, 2)
    return Call(lambda a: jnp.flip(a, axes), x.bound)


@rule(KEEPS_TYPE, weight=1.5)
def barrier(d: Draw, x: Value) -> Call:
    return Call(lax.optimization_barrier, x.bound)


@rule(KEEPS_TYPE, LINEAR, weight=2.5)
def roll(d: Draw, x: Value) -> Call:
    axis, shift = None if d.chance(0.15) else d.axis(x), d.randint(-4, 4)
    if d.chance(0.2):
        return Call(lambda a, by: jnp.roll(a, by, axis), x.bound, [d.integers((), -4, 9)])
    return Call(lambda a: jnp.roll(a, shift, axis), x.bound)


@rule(LINEAR, weight=3)
def pad(d: Draw, x: Value) -> Call:
    axes = d.subset(range(x.rank), 1, 3)
    widths = [(d.randint(0, 3), d.randint(0, 3)) if i in axes else (0, 0) for i in range(x.rank)]
    if d.chance(0.4):
        mode = d.one_of("edge", "reflect", "symmetric", "wrap")
        return Call(lambda a: jnp.pad(a, widths, mode), x.bound)
    fill = d.one_of(0, 0, 1, 2)
    return Call(lambda a: jnp.pad(a, widths, constant_values=fill), max(x.bound, fill))


@rule(LINEAR)
def crop_and_dilate(d: Draw, x: Value) -> Call:
    config = [(d.randint(-1, 2), d.randint(-1, 2), d.one_of(0, 0, 1, 2)) for _ in x.shape]
    require(
        all(n + min(a, 0) + min(b, 0) > 0 for n, (a, b, _) in zip(x.shape, config, strict=True))
    )
    fill = d.operand((), x.dtype)
    return Call(lambda a, b: lax.pad(a, b, config), max(x.bound, fill.bound), [fill])


@rule(LINEAR, weight=3.5)
def concatenate(d: Draw, x: Value) -> Call:
    axis = d.axis(x)
    sizes = [d.one_of(x.shape[axis], d.size()) for _ in range(d.randint(1, 2))]
    others = [d.operand(with_size(x.shape, axis, size), x.dtype) for size in sizes]
    order = d.shuffled([*range(len(others) + 1), *[0] * d.chance(0.2)])
    bound = max(value.bound for value in [x, *others])
    return Call(lambda *parts: jnp.concatenate([parts[i] for i in order], axis), bound, others)


@rule(LINEAR, weight=1.5)
def stack(d: Draw, x: Value) -> Call:
    y, axis = d.operand(x.shape, x.dtype), d.randint(0, x.rank)
    return Call(lambda a, b: jnp.stack([a, b], axis), max(x.bound, y.bound), [y])


@rule(LINEAR)
def split(d: Draw, x: Value) -> Call:
    axis = d.axis(x)
    require(x.shape[axis] > 1)
    at = d.randrange(1, x.shape[axis])
    return Call(lambda a: jnp.split(a, [at], axis), x.bound)


@rule(LINEAR, weight=1.5)
def tile(d: Draw, x: Value) -> Call:
    times = [d.one_of(1, 1, 2, 3) for _ in range(x.rank + d.chance(0.2))]
    return Call(lambda a: jnp.tile(a, times), x.bound)


@rule(LINEAR, weight=1.5)
def repeat(d: Draw, x: Value) -> Call:
    axis = d.axis(x)
    times = d.arrays.integers(1, 3, x.shape[axis]) if d.chance(0.15) else d.randint(2, 3)
    return Call(lambda a: jnp.repeat(a, times, axis), x.bound)


@rule(LINEAR, weight=2)
def broadcast(d: Draw, x: Value) -> Call:
    axis, size = d.randint(0, x.rank), d.size()
    shape = [d.one_of(1, 3) if n == 1 else n for n in (*x.shape[:axis], size, *x.shape[axis:])]
    return Call(lambda a: jnp.broadcast_to(jnp.expand_dims(a, axis), shape), x.bound)


@rule(KEEPS_TYPE, LINEAR)
def triangle(d: Draw, x: Value) -> Call:
    require(x.rank > 1)
    function, k = d.one_of(jnp.tril, jnp.triu), d.randint(-1, 1)
    return Call(lambda a: function(a, k), x.bound)


@rule(LINEAR)
def diagonal(d: Draw, x: Value) -> Call:
    if x.rank == 1:
        require(x.size < 40)
        return Call(jnp.diag, x.bound)
    offset, (first, second) = d.randint(-1, 1), d.subset(range(x.rank), 2, 2)
    return Call(lambda a: jnp.diagonal(a, offset, first, second), x.bound)


def part_of(d: Draw, x: Value, shape: tuple[int, ...]) -> Any:
    """A function that takes elements of this shape from an array like `x`."""
    size = int(np.prod(shape))
    require(size <= x.size)
    padded = list(shape)
    while len(padded) < x.rank:
        padded.insert(d.randint(0, len(padded)), 1)
    sizes = list(zip(x.shape, padded, strict=False))
    if len(padded) == x.rank and all(n >= m for n, m in sizes):
        starts = [d.one_of(0, n - m, d.randint(0, n - m)) for n, m in sizes]
        index = tuple(slice(at, at + m) for at, m in zip(starts, padded, strict=True))
        flipped = d.subset(range(x.rank), 0, d.chance(0.3))
        return lambda a: jnp.flip(a[index], flipped).reshape(shape)
    start = d.randint(0, x.size - size)
    return lambda a: a.ravel()[start : start + size].reshape(shape)
