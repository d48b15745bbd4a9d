"""Broadcasts and iotas.

IREE refuses a broadcast from an open size, since only at run time is it known whether that is 1.
"""

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import arith, stablehlo

from tensorkiln.compiler.backends.iree.passes.open_sizes import linalg
from tensorkiln.compiler.backends.iree.passes.open_sizes.scalars import (
    extract,
    index,
)
from tensorkiln.compiler.backends.iree.passes.open_sizes.sizes import Shape, Sizes
from tensorkiln.compiler.expansions.open_sizes.symbolic import compare, minimum, select
from tensorkiln.compiler.expansions.tensors import i32, is_unsigned


def stated_shape(sizes: Sizes, op: ir.OpView, tensor: ir.Value | None) -> Shape:
    """Of an operation's result, from the operand that holds its sizes if it has one."""
    shape = op.result.type.shape if tensor is None else sizes.held_by(tensor)
    for size in shape:
        sizes.require(size, "GE", 0, f"{op.operation.name} is given a negative size")
    return sizes.of(sizes.record(op.result, shape))


def broadcast(op: ir.OpView, sizes: Sizes) -> list[ir.Value]:
    operand, axes = linalg.signless_operand(sizes, op.operand), list(op.broadcast_dimensions)
    shape = stated_shape(sizes, op, getattr(op, "output_dimensions", None))
    for axis, size in enumerate(sizes.of(operand)):
        wanted = shape[axes[axis]]
        if axis not in (getattr(op, "known_nonexpanding_dimensions", None) or []):
            size = select(compare(size, "EQ", 1), wanted, size)
        sizes.same([size, wanted], "a broadcast is from a size that is neither 1 nor its result's")
    shape, own = sizes.of(op.result), sizes.of(operand)
    output = linalg.empty(sizes, shape, operand.type.element_type)
    if all(size in (1, shape[axis]) for size, axis in zip(own, axes, strict=True)):
        places = [f"d{a}" if size == shape[a] else "0" for size, a in zip(own, axes, strict=True)]
        return linalg.generic(sizes, [(operand, places)], [output], lambda x, _: [x])
    steps = [
        None if size == shape[axis] else sizes.host.index(minimum(size - 1, 1))
        for size, axis in zip(own, axes, strict=True)
    ]

    def body(_: ir.Value) -> list[ir.Value]:
        place = [
            index(0) if size == 1 else _scaled(linalg.loop_index(axis), step)
            for size, axis, step in zip(own, axes, steps, strict=True)
        ]
        return [extract(operand, place)]

    return linalg.generic(sizes, [], [output], body)


def _scaled(place: ir.Value, step: ir.Value | None) -> ir.Value:
    return place if step is None else arith.muli(place, step)


def constant_like(op: ir.OpView, sizes: Sizes) -> list[ir.Value] | None:
    """IREE cannot measure an unsigned tensor."""
    if not is_unsigned(op.operand.type.element_type):
        sizes.record(op.result, sizes.of(op.operand))
        return None
    scalar = ir.RankedTensorType.get([], op.result.type.element_type)
    value = stablehlo.constant(ir.DenseElementsAttr.get_splat(scalar, op.value))
    return [linalg.filled(sizes, sizes.of(op.operand), value)]


def iota(op: ir.OpView, sizes: Sizes) -> list[ir.Value]:
    """Of i32, to be converted to the result's type."""
    output = linalg.empty(sizes, stated_shape(sizes, op, op.output_shape), i32())
    axis = op.iota_dimension.value
    return linalg.generic(
        sizes, [], [output], lambda _: [arith.index_cast(i32(), linalg.loop_index(axis))]
    )
