"""Fit cumulative sums and their like to IREE's scan.

It refuses unsigned types, and starts from the first element whatever the initial value is.
What it cannot scan at all would take it quadratic time, and takes n log n here.
"""

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from tensorkiln.compiler.mlir import before, operations, replace
from tensorkiln.compiler.passes.structure.combiners import combiner, is_neutral, is_plain
from tensorkiln.compiler.passes.structure.regions import body_of, map_elements, repeat
from tensorkiln.compiler.passes.structure.tensors import (
    broadcast,
    compare,
    convert,
    full_like,
    iota,
    is_unsigned,
    scalar,
    shape_of,
    signless,
    take_along,
)
from tensorkiln.compiler.passes.structure.windows import Window
from tensorkiln.compiler.program import Program


def fit_running_reductions(program: Program) -> None:
    for op in operations(program.module, "stablehlo.reduce_window"):
        axis = Window.of(op).running_axis(op.inputs[0].type.shape)
        if axis is None:
            continue
        with before(op):
            names = [combiner(op.body, i) for i in range(len(op.inputs))]
            if not all(map(is_neutral, op.init_values, names)):
                for i, seeded in enumerate(_seeded(op, axis)):
                    op.operands[i] = seeded
            if len(op.inputs) > 1 or not (is_plain(op.body) and op.inputs[0].type.has_static_shape):
                results = _by_doubling(op, axis)
            elif is_unsigned(op.inputs[0].type.element_type):
                results = [_signless(op)]
            else:
                continue
        replace(op, results)


def _combine_where(
    op: ir.OpView, chosen: ir.Value, earlier: list[ir.Value], own: list[ir.Value]
) -> list[ir.Value]:
    combined = [
        map_elements(body_of(op), [*earlier, *own], column.type.element_type, i)
        for i, column in enumerate(own)
    ]
    return [stablehlo.select(chosen, *choices) for choices in zip(combined, own, strict=True)]


def _seeded(op: ir.OpView, axis: int) -> list[ir.Value]:
    shape = shape_of(op.inputs[0])
    _, first = Window.of(op).padding[axis]
    initial = [broadcast(value, shape) for value in op.init_values]
    return _combine_where(op, compare(iota(shape, axis), "EQ", first), initial, list(op.inputs))


def _by_doubling(op: ir.OpView, axis: int) -> list[ir.Value]:
    """Combine each element with the one 1, 2, 4... places before it."""
    length = op.inputs[0].type.shape[axis]
    _, is_backwards = Window.of(op).padding[axis]

    def step(turn: ir.Value, *columns: ir.Value) -> list[ir.Value]:
        place = iota(shape_of(columns[0]), axis)
        distance = full_like(place, stablehlo.shift_left(scalar(1), turn))
        source = (stablehlo.add if is_backwards else stablehlo.subtract)(place, distance)
        exists = compare(source, "LT", length) if is_backwards else compare(source, "GE", 0)
        earlier = [take_along(column, source, axis) for column in columns]
        return _combine_where(op, exists, earlier, list(columns))

    return repeat(scalar((length - 1).bit_length()), list(op.inputs), step)


def _signless(op: ir.OpView) -> ir.Value:
    unsigned = op.inputs[0].type.element_type
    bits = signless(unsigned)

    def combine(*scalars: ir.Value) -> list[ir.Value]:
        return [convert(body_of(op)(*(convert(each, unsigned) for each in scalars))[0], bits)]

    values, initial = (convert(operand, bits) for operand in op.operands)
    [result] = Window.of(op).reduce([values], [initial], values.type.shape, combine)
    return convert(result, unsigned)
