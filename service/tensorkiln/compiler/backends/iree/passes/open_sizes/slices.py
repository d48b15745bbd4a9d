"""Slices, updates of slices and reversals. IREE refuses most, and checks the range of none."""

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import arith

from tensorkiln.compiler.backends.iree.passes.open_sizes import linalg
from tensorkiln.compiler.backends.iree.passes.open_sizes.scalars import extract
from tensorkiln.compiler.backends.iree.passes.open_sizes.sizes import Shape, Sizes
from tensorkiln.compiler.expansions.open_sizes.symbolic import (
    Size,
    divide,
    maximum,
    minimum,
)
from tensorkiln.compiler.expansions.tensors import maker

_TOO_LONG = "a slice does not lie within its operand"


def fixed_slice(op: ir.OpView, sizes: Sizes) -> list[ir.Value]:
    starts, limits = list(op.start_indices), list(op.limit_indices)
    spans = [limit - start for start, limit in zip(starts, limits, strict=True)]
    return [_ranges(sizes, op.operand, starts, spans, list(op.strides))]


def real_dynamic_slice(op: ir.OpView, sizes: Sizes) -> list[ir.Value]:
    starts, limits, strides = map(sizes.held_by, list(op.operands)[1:])
    spans = [limit - start for start, limit in zip(starts, limits, strict=True)]
    # This is how JAX writes a dynamic_slice, and with fixed sizes it compiles to one, which clamps.
    if (added := maker(op.limit_indices, "stablehlo.add")) and added.lhs == op.start_indices:
        spans = sizes.held_by(added.rhs)
        starts = clamped(sizes, op.operand, starts, spans)
    return [_ranges(sizes, op.operand, starts, spans, strides)]


def dynamic_slice(op: ir.OpView, sizes: Sizes) -> list[ir.Value]:
    given, shape = [sizes.held_by(each)[0] for each in op.start_indices], list(op.slice_sizes)
    operand = linalg.signless_operand(sizes, op.operand)
    return [linalg.extract_slice(sizes, operand, clamped(sizes, operand, given, shape), shape)]


def dynamic_update_slice(op: ir.OpView, sizes: Sizes) -> list[ir.Value]:
    operand, update = (linalg.signless_operand(sizes, x) for x in (op.operand, op.update))
    given = [sizes.held_by(each)[0] for each in op.start_indices]
    starts = clamped(sizes, operand, given, sizes.of(update))
    return [linalg.insert_slice(sizes, update, operand, starts)]


def reverse(op: ir.OpView, sizes: Sizes) -> list[ir.Value]:
    shape, operand = sizes.of(op.operand), linalg.signless_operand(sizes, op.operand)
    if not (flipped := [axis for axis in op.dimensions if shape[axis] != 1]):
        return [operand]
    starts = [size - 1 if axis in flipped else 0 for axis, size in enumerate(shape)]
    strides = [-1 if axis in flipped else 1 for axis in range(len(shape))]
    return [_strided(sizes, operand, starts, shape, strides)]


def clamped(sizes: Sizes, operand: ir.Value, starts: Shape, shape: Shape) -> list[Size]:
    """The nearest starts from which a slice of this shape lies within the operand."""
    nearest = []
    for start, size, whole in zip(starts, shape, sizes.of(operand), strict=True):
        sizes.require(size, "GE", 0, _TOO_LONG)
        sizes.require(size, "LE", whole, _TOO_LONG)
        nearest.append(
            0 if 0 in (start, whole - size) else minimum(maximum(start, 0), whole - size)
        )
    return nearest


def _ranges(
    sizes: Sizes, operand: ir.Value, starts: Shape, spans: Shape, strides: Shape
) -> ir.Value:
    shape = []
    for start, span, stride, whole in zip(starts, spans, strides, sizes.of(operand), strict=True):
        for low, high in ((0, start), (0, span), (1, stride), (start + span, whole)):
            sizes.require(low, "LE", high, _TOO_LONG)
        shape.append(divide(span + stride - 1, stride))
    operand = linalg.signless_operand(sizes, operand)
    if all(stride == 1 for stride in strides):
        return linalg.extract_slice(sizes, operand, starts, shape)
    return _strided(sizes, operand, starts, shape, strides)


def _strided(
    sizes: Sizes, operand: ir.Value, starts: Shape, shape: Shape, strides: Shape
) -> ir.Value:
    firsts, steps = ([sizes.host.index(n) for n in numbers] for numbers in (starts, strides))

    def body(_: ir.Value) -> list[ir.Value]:
        distances = [arith.muli(linalg.loop_index(axis), step) for axis, step in enumerate(steps)]
        return [extract(operand, list(map(arith.addi, firsts, distances)))]

    output = linalg.empty(sizes, shape, operand.type.element_type)
    return linalg.generic(sizes, [], [output], body)[0]
