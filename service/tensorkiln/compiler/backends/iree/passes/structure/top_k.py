"""Find the few largest elements one at a time, rather than by sorting them all."""

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from tensorkiln.compiler.expansions.indices import LARGEST
from tensorkiln.compiler.expansions.regions import reduce_axis, repeat, returned
from tensorkiln.compiler.expansions.tensors import (
    broadcast,
    compare,
    convert,
    full_like,
    i32,
    iota,
    is_unsigned,
    maker,
    scalar,
    shape_of,
    signless,
    take_along,
)
from tensorkiln.compiler.mlir import before, operations, replace, run_pipeline
from tensorkiln.compiler.program import Program

# Past either bound, sorting is quicker.
_MOST_ROUNDS = 256
_ELEMENTS_PER_ROUND = 16


def select_top_k(program: Program) -> None:
    if operations(program.module, "chlo.top_k"):
        run_pipeline(program.module, "func.func(chlo-legalize-to-stablehlo)")
    for op in operations(program.module, "stablehlo.sort"):
        k, axis = _prefix_used(op), op.dimension.value
        length = op.inputs[0].type.shape[axis]
        if is_few(k, length) and _is_descending(op):
            with before(op):
                places = places_of_largest(op.inputs[0], axis, k)
                results = [take_along(column, places, axis) for column in op.inputs]
            replace(op, results)


def is_few(k: int, length: int) -> bool:
    return 0 < k <= min(_MOST_ROUNDS, length // _ELEMENTS_PER_ROUND)


def _prefix_used(op: ir.OpView) -> int:
    """How much of the sorted axis is read, or 0 if anything but a slice reads it."""
    users = [use.owner for result in op.results for use in result.uses]
    if any(user.operation.name != "stablehlo.slice" for user in users):
        return 0
    return max((user.opview.limit_indices[op.dimension.value] for user in users), default=0)


def _is_descending(op: ir.OpView) -> bool:
    """Whether it sorts by its first operand alone, largest first and in a total order."""
    test = maker(returned(op.comparator)[0], "stablehlo.compare")
    if not test or list(test.operands) != list(op.comparator.blocks[0].arguments)[:2]:
        return False
    element = op.inputs[0].type.element_type
    is_total = isinstance(element, ir.IntegerType) or "TOTALORDER" in str(test.compare_type)
    return is_total and stablehlo.ComparisonDirectionAttr(test.comparison_direction).value == "GT"


def ordered_as_integers(values: ir.Value) -> ir.Value:
    element = values.type.element_type
    if isinstance(element, ir.IntegerType):
        if element.width < 32:
            return convert(values, i32())
        keys = convert(values, signless(element))
        sign = -(1 << element.width - 1)
        return stablehlo.xor(keys, full_like(keys, sign)) if is_unsigned(element) else keys
    bits = stablehlo.bitcast_convert(
        ir.RankedTensorType.get(values.type.shape, signless(element)), values
    )
    mirrored = stablehlo.xor(bits, full_like(bits, (1 << element.width - 1) - 1))
    return ordered_as_integers(stablehlo.select(compare(bits, "LT", 0), mirrored, bits))


def places_of_largest(values: ir.Value, axis: int, k: int) -> ir.Value:
    """Those of the k largest, equal ones in their first order."""
    keys = ordered_as_integers(values)
    shape = shape_of(keys)
    others = [each for each in range(len(shape)) if each != axis]
    lowest = -(1 << keys.type.element_type.width - 1)

    def step(turn: ir.Value, key: ir.Value, place: ir.Value, found: ir.Value) -> list[ir.Value]:
        places, bound = iota(shape, axis), broadcast(key, shape, others)
        is_later = compare(places, "GT", broadcast(place, shape, others))
        remains = stablehlo.select(is_later, compare(keys, "LE", bound), compare(keys, "LT", bound))
        candidates = stablehlo.select(remains, keys, full_like(keys, lowest))
        key = reduce_axis(stablehlo.maximum, candidates, lowest, axis)
        holds = stablehlo.and_(remains, compare(keys, "EQ", broadcast(key, shape, others)))
        holders = stablehlo.select(holds, places, full_like(places, LARGEST))
        place = reduce_axis(stablehlo.minimum, holders, LARGEST, axis)
        is_turn = compare(iota(shape_of(found), axis), "EQ", full_like(found, turn))
        return [
            key,
            place,
            stablehlo.select(is_turn, broadcast(place, shape_of(found), others), found),
        ]

    rest = [shape[each] for each in others]
    state = [
        broadcast(scalar(~lowest, keys.type.element_type), rest),
        broadcast(scalar(-1), rest),
        broadcast(scalar(0), [*shape[:axis], k, *shape[axis + 1 :]]),
    ]
    return repeat(scalar(k), state, step)[-1]
