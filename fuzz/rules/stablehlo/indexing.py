"""Gathers, scatters and dynamic slices, with indices of any type, in range or not."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fuzz.draw import Draw, require
from fuzz.rules.shapes import without
from fuzz.rules.stablehlo.operations import (
    Operation,
    array,
    combination,
    combined_bound,
    combiner,
    rule,
    struct,
)
from fuzz.values import Shape, Value


@dataclass(frozen=True)
class _Windows:
    """The dimension numbers that a gather and a scatter share, under a gather's names."""

    indices: Value
    slice_sizes: list[int]
    shape: Shape
    """Of the gather's result, or the scatter's updates."""
    offset_dims: list[int]
    collapsed: list[int]
    operand_batching: list[int]
    indices_batching: list[int]
    index_map: list[int]
    index_vector_dim: int


def _windows(d: Draw, x: Value, are_apart: bool) -> _Windows:
    """With `are_apart`, no two windows overlap."""
    batching = sorted(d.subset(range(x.rank), 0, d.one_of(0, 0, 1, 2)))
    others = [axis for axis in range(x.rank) if axis not in batching]
    index_map = d.subset(others, min(len(others), d.chance(0.92)), 3)
    collapsed = sorted(axis for axis in others if d.chance(0.6 if axis in index_map else 0.15))
    sizes = [
        1 if axis in batching + collapsed else d.one_of(n, d.randint(1, n), d.randint(1, min(n, 2)))
        for axis, n in enumerate(x.shape)
    ]
    free = [d.one_of(1, 2, 3, d.size()) for _ in range(d.one_of(0, 1, 1, 1, 2))]
    batch = [*(x.shape[axis] for axis in batching), *free]
    require(math.prod(batch) <= d.most_elements)
    dtype, beyond = d.one_of("int32", d.dtype("iu")), 2 * d.chance(0.4)
    limits = np.iinfo(dtype)
    steps = [sizes[axis] if are_apart else 1 for axis in index_map]
    places = [
        range(
            max(-beyond, limits.min), min(x.shape[axis] - sizes[axis] + beyond, limits.max) + 1, n
        )
        for axis, n in zip(index_map, steps, strict=True)
    ]
    count, rows = math.prod(map(len, places)), math.prod(batch[: len(batching)])
    require(not are_apart or math.prod(free) <= count)
    drawn = [d.arrays.choice(count, math.prod(free), replace=not are_apart) for _ in range(rows)]
    flat, vectors = np.reshape(drawn, batch), np.zeros((*batch, len(index_map)), dtype)
    for component, place in enumerate(places):
        flat, digit = np.divmod(flat, len(place))
        vectors[..., component] = place.start + place.step * digit

    order = d.shuffled(range(len(batch)))
    layout, vector_dim = list(order), d.randint(0, len(batch))
    if len(index_map) == 1 and d.chance(0.4):
        vectors, vector_dim = vectors[..., 0], len(batch)
    else:
        layout.insert(vector_dim, len(batch))
    window = without(sizes, batching + collapsed)
    offset_dims = sorted(d.sample(range(len(batch) + len(window)), len(window)))
    shape = [batch[axis] for axis in order]
    for axis, size in zip(offset_dims, window, strict=True):
        shape.insert(axis, size)
    return _Windows(
        d.given(vectors.transpose(layout)),
        sizes,
        tuple(shape),
        offset_dims,
        collapsed,
        batching,
        [layout.index(axis) for axis in range(len(batching))],
        index_map,
        vector_dim,
    )


@rule(weight=4)
def gather(d: Draw, x: Value) -> Operation:
    w = _windows(d, x, are_apart=False)
    numbers = struct(
        "gather",
        offset_dims=w.offset_dims,
        collapsed_slice_dims=w.collapsed,
        operand_batching_dims=w.operand_batching,
        start_indices_batching_dims=w.indices_batching,
        start_index_map=w.index_map,
        index_vector_dim=w.index_vector_dim,
    )
    attributes = {"dimension_numbers": numbers, "slice_sizes": array(w.slice_sizes)}
    return Operation("gather", [x, w.indices], [replace(x, shape=w.shape)], attributes)


@rule(weight=4)
def scatter(d: Draw, x: Value) -> Operation:
    are_apart = d.chance(0.5)
    w = _windows(d, x, are_apart)
    inputs = [x, *(d.operand(x.shape, d.dtype()) for _ in range(d.chance(0.15)))]
    updates = [d.operand(w.shape, value.dtype) for value in inputs]
    names = ["set" if are_apart and d.chance(0.7) else combination(d, value) for value in inputs]
    results = [
        replace(old, bound=combined_bound(name, max(old.bound, new.bound), 1 + new.size))
        for name, old, new in zip(names, inputs, updates, strict=True)
    ]
    numbers = struct(
        "scatter",
        update_window_dims=w.offset_dims,
        inserted_window_dims=w.collapsed,
        input_batching_dims=w.operand_batching,
        scatter_indices_batching_dims=w.indices_batching,
        scatter_dims_to_operand_dims=w.index_map,
        index_vector_dim=w.index_vector_dim,
    )
    is_unique = str(are_apart and d.chance(0.5)).lower()
    return Operation(
        "scatter",
        [*inputs, w.indices, *updates],
        results,
        {"scatter_dimension_numbers": numbers, "unique_indices": is_unique},
        [combiner(d, names, [value.dtype for value in inputs])],
    )


def _starts(d: Draw, x: Value) -> list[Value]:
    dtype, far = d.dtype("iu"), d.one_of(2, 2, 2, 1 << 40)
    return [d.integers((), -far, size + far, dtype) for size in x.shape]


@rule(weight=1.5)
def dynamic_slice(d: Draw, x: Value) -> Operation:
    sizes = tuple(d.one_of(size, d.length(size)) for size in x.shape)
    result = replace(x, shape=sizes)
    return Operation("dynamic_slice", [x, *_starts(d, x)], [result], {"slice_sizes": array(sizes)})


@rule(weight=2)
def dynamic_update_slice(d: Draw, x: Value) -> Operation:
    y = d.operand([d.one_of(size, d.length(size)) for size in x.shape], x.dtype)
    result = replace(x, bound=max(x.bound, y.bound))
    return Operation("dynamic_update_slice", [x, y, *_starts(d, x)], [result])
