"""Scatter many rows in several kernels, for Vulkan.

One thread writes all the rows unless they are known to differ, and lavapipe ends its loops after
65,535 turns.
"""

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from tensorkiln.compiler.expansions.regions import body_of, fill, repeat, scalar_types
from tensorkiln.compiler.expansions.tensors import cut, dynamic_slice, scalar
from tensorkiln.compiler.mlir import before, operations, replace
from tensorkiln.compiler.program import Program

_MOST_ROWS = 1 << 14


def split_long_scatters(program: Program) -> None:
    """They are of whole rows by now, into one table."""
    for op in operations(program.module, "stablehlo.scatter"):
        is_unique = op.unique_indices and op.unique_indices.value
        type_ = op.updates[0].type
        if not is_unique and type_.has_static_shape and type_.shape[0] > _MOST_ROWS:
            with before(op):
                result = _in_parts(op)
            replace(op, [result])


def _in_parts(op: ir.OpView) -> ir.Value:
    table, *rows = op.operands

    def step(turn: ir.Value, table: ir.Value) -> list[ir.Value]:
        start = stablehlo.multiply(turn, scalar(_MOST_ROWS))
        return [_scatter(op, table, *(_part(each, start) for each in rows))]

    count = rows[0].type.shape[0]
    [table] = repeat(scalar(count // _MOST_ROWS), [table], step)
    if left := count % _MOST_ROWS:
        return _scatter(op, table, *(cut(each, 0, count - left, count) for each in rows))
    return table


def _part(rows: ir.Value, start: ir.Value) -> ir.Value:
    _, *row = rows.type.shape
    return dynamic_slice(rows, [start, *[scalar(0)] * len(row)], [_MOST_ROWS, *row])


def _scatter(like: ir.OpView, table: ir.Value, indices: ir.Value, updates: ir.Value) -> ir.Value:
    form = like.scatter_dimension_numbers
    op = stablehlo.ScatterOp([table.type], [table], indices, [updates], form)
    fill(op.regions[0], scalar_types([table, table]), body_of(like))
    return op.results[0]
