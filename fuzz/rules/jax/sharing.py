"""Loops and branches that pass on, swap and update any tensor in scope.

Every tensor has one type, so any may share a buffer with another. That shows whether a compiler
updates in place a tensor whose old values are still wanted.
"""

import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from fuzz.draw import Draw, require
from fuzz.rules.jax.calls import Call, rule
from fuzz.values import Value

Body = Callable[[list[Any], Any], list[Any]]
"""From the tensors in scope, and a few small numbers, to further tensors."""

_NUMBERS, _DEEPEST = 3, 2
# Threads share a copy or a kernel only if it is large, and only then can its parts race.
_LARGE_BYTES = 1 << 19
_OPERATIONS: list[Callable[[Any, Any, Any], Any]] = [
    lambda a, b, i: lax.dynamic_update_slice_in_dim(a, b[1:], i, 0),
    lambda a, b, i: lax.dynamic_update_slice_in_dim(a, b[:-1], i, 0),
    lambda a, b, i: jnp.concatenate([b[:1], a[:-1]]),
    lambda a, b, i: a.at[i % 2].set(b[0] + 1),
    lambda a, b, i: a.at[jnp.stack([i % 2, 1])].add(b[:2]),
    lambda a, b, i: a + 3 * b,
    lambda a, b, i: a[::-1],
    lambda a, b, i: jnp.concatenate([a[1:], b[:1]]),
    lambda a, b, i: lax.cummax(a),
    lambda a, b, i: jnp.zeros_like(a),
    lambda a, b, i: _table(a),
    lambda a, b, i: lax.broadcasted_iota(a.dtype, a.shape, 0),
    lambda a, b, i: jnp.where(i > 0, a, b),
]


@rule(weight=2, kinds="iu")
def shared_state(d: Draw, x: Value) -> Call:
    require(x.rank and 2 <= x.shape[0] <= 33)
    body = _block(d, 2, d.randint(2, 4), d.randint(1, 3), 0)
    extras = [d.operand(x.shape, x.dtype), d.integers((_NUMBERS,), 0, 2)]
    copies = _LARGE_BYTES // max(x.size * np.dtype(x.dtype).itemsize, 1)

    def enlarged(a: Any, b: Any, numbers: Any) -> list[Any]:
        ramp = jnp.arange(copies).astype(a.dtype)
        results = body([a[..., None] + ramp, b[..., None] * ramp], numbers)
        return [each.sum(-1, each.dtype) for each in results]

    if copies and x.rank < 7 and d.chance(0.4):
        return Call(enlarged, math.inf, extras)
    return Call(lambda a, b, numbers: body([a, b], numbers), math.inf, extras)


def _block(d: Draw, known: int, length: int, results: int, depth: int) -> Body:
    steps = []
    for _ in range(length):
        count = d.randint(1, 2)
        if depth < _DEEPEST and d.chance(0.5 / (1 + depth)):
            steps.append(d.one_of(_branch, _loop, _loop)(d, known, count, depth + 1))
            known += count
        else:
            steps.append(_operation(d, known))
            known += 1
    picked = [known - 1, *(_pick(d, known) for _ in range(results))]
    picked = d.sample(picked, results) if depth else picked[:results]

    def body(tensors: list[Any], numbers: Any) -> list[Any]:
        for step in steps:
            tensors = tensors + step(tensors, numbers)
        return [tensors[index] for index in picked]

    return body


def _operation(d: Draw, known: int) -> Body:
    function, a, b, at = d.choice(_OPERATIONS), _pick(d, known), _pick(d, known), _number(d)
    return lambda tensors, numbers: [function(tensors[a], tensors[b], jnp.int32(at(numbers)))]


def _branch(d: Draw, known: int, count: int, depth: int) -> Body:
    arms = [_block(d, known, d.one_of(0, 0, 1, 2), count, depth) for _ in range(d.randint(2, 3))]
    which = _number(d)
    return lambda tensors, numbers: lax.switch(which(numbers), arms, tensors, numbers)


def _loop(d: Draw, known: int, count: int, depth: int) -> Body:
    starts, trips = [_pick(d, known) for _ in range(count)], _number(d)
    body = _block(d, known + count, d.randint(1, 3), count, depth)
    return lambda tensors, numbers: lax.fori_loop(
        0,
        2 * trips(numbers),
        lambda _, state: body(tensors + state, numbers),
        [tensors[index] for index in starts],
    )


def _table(like: Any) -> Any:
    """A constant whose rows differ. Only a small one is written out whole."""
    shape = like.shape if like.size < 1000 else (len(like), *[1] * (like.ndim - 1))
    values = np.arange(math.prod(shape)).reshape(shape) % 7
    return jnp.broadcast_to(values.astype(like.dtype), like.shape)


def _pick(d: Draw, known: int) -> int:
    return d.randrange(d.one_of(0, max(0, known - 3)), known)


def _number(d: Draw) -> Callable[[Any], Any]:
    """A constant, or one that is known only when the program runs."""
    index, is_constant = d.randrange(_NUMBERS), d.chance(0.4)
    return lambda numbers: index if is_constant else numbers[index]
