"""Combining updates into a table's rows, skipping those out of range.

IREE's scatter has no mask, so a skipped update must become one that changes nothing. The common
combiners allow that in place. The others cost a copy of the table.
"""

from collections.abc import Sequence
from typing import NamedTuple

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from tensorkiln.compiler.passes.structure.combiners import (
    combiner,
    identity,
    is_plain,
    is_separable,
)
from tensorkiln.compiler.passes.structure.regions import (
    Body,
    body_of,
    fill,
    map_elements,
    reduce_axis,
    repeat,
    scalar_types,
)
from tensorkiln.compiler.passes.structure.tensors import (
    broadcast,
    compare,
    cut,
    full_like,
    iota,
    reshape,
    scalar,
    shape_of,
)


class Rows(NamedTuple):
    numbers: ir.Value
    in_range: ir.Value | None  # None if all are


def update_rows(
    op: ir.OpView, tables: Sequence[ir.Value], rows: Rows, updates: Sequence[ir.Value]
) -> list[ir.Value]:
    """Apply the combiner of the scatter `op`."""
    if not (is_plain(op.regions[0]) and is_separable(op.regions[0])):
        return _one_by_one(body_of(op), tables, rows, updates)
    return [_update(op, i, table, rows, updates[i]) for i, table in enumerate(tables)]


def _update(op: ir.OpView, index: int, table: ir.Value, rows: Rows, updates: ir.Value) -> ir.Value:
    def combine(old: ir.Value, new: ir.Value) -> list[ir.Value]:
        arguments = [scalar(0, result.type.element_type) for result in op.results] * 2
        arguments[index :: len(op.results)] = old, new
        return [body_of(op)(*arguments)[index]]

    numbers, in_range = rows
    is_unique = bool(op.unique_indices and op.unique_indices.value)
    if in_range is None:
        return _scatter(combine, table, numbers, updates, is_unique)
    name = combiner(op.regions[0], index)
    if name == "replace":
        # Writes that race are of one value, so they may still run in parallel.
        return _scatter(combine, table, *_repeat_last_write(table, rows, updates), is_unique)
    if (neutral := identity(name, table.type.element_type)) is not None:
        updates = _select_rows(in_range, updates, full_like(updates, neutral))
        numbers = stablehlo.select(in_range, numbers, full_like(numbers, 0))
        return _scatter(combine, table, numbers, updates, False)
    height, *row = shape_of(table)
    spare = broadcast(scalar(0, table.type.element_type), [1, *row])
    numbers = stablehlo.select(in_range, numbers, full_like(numbers, height))
    taller = _scatter(
        combine, stablehlo.concatenate([table, spare], 0), numbers, updates, is_unique
    )
    return cut(taller, 0, 0, height)


def _scatter(
    combine: Body, table: ir.Value, numbers: ir.Value, updates: ir.Value, is_unique: bool
) -> ir.Value:
    form = stablehlo.ScatterDimensionNumbers.get(
        list(range(1, table.type.rank)), [0], [], [], [0], 1
    )
    indices = broadcast(numbers, [*shape_of(numbers), 1], [0])
    op = stablehlo.ScatterOp(
        [table.type], [table], indices, [updates], form, unique_indices=is_unique
    )
    fill(op.regions[0], scalar_types([table, table]), combine)
    return op.results[0]


def _repeat_last_write(table: ir.Value, rows: Rows, updates: ir.Value) -> tuple[ir.Value, ir.Value]:
    """Make each skipped write a copy of the last real one, or else of the table's first row."""
    numbers, in_range = rows
    count, *row = shape_of(updates)
    places = stablehlo.select(in_range, iota([count], 0), full_like(numbers, -1))
    last = reduce_axis(stablehlo.maximum, places, -1, 0)
    exists = compare(last, "GE", 0)
    number = stablehlo.select(exists, reshape(_row(numbers, last), []), scalar(0))
    value = stablehlo.select(exists, _row(updates, last), _row(table, number))
    values = broadcast(reshape(value, row), [count, *row], range(1, len(row) + 1))
    numbers = stablehlo.select(in_range, numbers, broadcast(number, [count]))
    return numbers, _select_rows(in_range, updates, values)


def _one_by_one(
    combine: Body, tables: Sequence[ir.Value], rows: Rows, updates: Sequence[ir.Value]
) -> list[ir.Value]:
    """A loop, for the combiners that IREE's scatter cannot hold."""

    def step(turn: ir.Value, *state: ir.Value) -> list[ir.Value]:
        number = reshape(_row(rows.numbers, turn), [])
        old = [_row(table, number) for table in state]
        inputs, results = [*old, *(_row(each, turn) for each in updates)], []
        for i, table in enumerate(state):
            new = map_elements(combine, inputs, table.type.element_type, i)
            if rows.in_range is not None:
                new = stablehlo.select(reshape(_row(rows.in_range, turn), []), new, old[i])
            results.append(stablehlo.dynamic_update_slice(table, new, _corner(table, number)))
        return results

    return repeat(scalar(shape_of(rows.numbers)[0]), tables, step)


def _select_rows(chosen: ir.Value, rows: ir.Value, otherwise: ir.Value) -> ir.Value:
    return stablehlo.select(broadcast(chosen, shape_of(rows), [0]), rows, otherwise)


def _row(table: ir.Value, number: ir.Value) -> ir.Value:
    return stablehlo.dynamic_slice(table, _corner(table, number), [1, *table.type.shape[1:]])


def _corner(table: ir.Value, number: ir.Value) -> list[ir.Value]:
    return [number, *[scalar(0)] * (table.type.rank - 1)]
