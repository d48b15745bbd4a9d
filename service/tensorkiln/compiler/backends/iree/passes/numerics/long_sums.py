"""Add long f32 sums up in stages.

IREE adds one term at a time, so a million tenths come out 1% high and ones stop counting at 2**24.
"""

from functools import partial
from math import prod

import jax.numpy as jnp
from jax import Array, lax
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from tensorkiln.compiler.expansions.layers import Axes, axes_of_product
from tensorkiln.compiler.expansions.reductions import accumulates
from tensorkiln.compiler.expansions.regions import reduce_axis
from tensorkiln.compiler.expansions.terms import element_of
from tensorkiln.compiler.mlir import before, operations
from tensorkiln.compiler.program import Program
from tensorkiln.compiler.tracing import compute_before, expand
from tensorkiln.compiler.types import DTYPES

# Sums of up to this many terms are left alone, as they lose under 0.1% and splitting takes time.
_LONGEST = 1 << 16
# The most terms that a stage adds in one run.
_RUN = 1 << 13
_INTEGERS = {f"{sign}i{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}


def stage_long_sums(program: Program, longest: int = _LONGEST, integers: bool = False) -> None:
    """Integers lose nothing, so a device asks for them only to keep its loops short."""
    names = ("stablehlo.reduce", "stablehlo.dot", "stablehlo.dot_general")
    for op in operations(program.module, *names):
        is_static = all(operand.type.has_static_shape for operand in op.operands)
        element = element_of(op.results[0])
        if not (element == "f32" or (integers and element in _INTEGERS)):
            continue
        is_product = op.operation.name != "stablehlo.reduce"
        if not is_static:
            if not is_product and accumulates(op, "add"):
                _sum_axis_by_axis(op, longest)
            continue
        axes = axes_of_product(op) if is_product else (tuple(op.dimensions),)
        terms = prod(op.operands[0].type.shape[axis] for axis in axes[0])
        if terms <= longest or 0 in op.results[0].type.shape:
            continue
        if is_product:
            expand(op, partial(_staged_product, axes, element), ("staged product", axes, element))
        elif accumulates(op, "add"):
            sums = partial(_partial_sums, axes[0])
            (op.operands[0],) = compute_before(op, sums, [op.operands[0]], ("partial sums", axes))


def _sum_axis_by_axis(op: ir.OpView, longest: int) -> None:
    """Where a size is open. The operation keeps its first axis, and its initial value."""
    axes = sorted(op.dimensions)
    sizes = [op.operands[0].type.shape[axis] for axis in axes]
    if min(sizes, default=0) < 0 or prod(sizes) > longest:
        with before(op):
            for axis in reversed(axes[1:]):
                op.operands[0] = reduce_axis(stablehlo.add, op.operands[0], 0, axis)
        op.attributes["dimensions"] = ir.DenseI64ArrayAttr.get(axes[:1])


def _partial_sums(axes: Axes, x: Array) -> Array:
    """A tensor of the same rank and the same total over `axes`, with one run of terms left."""
    while prod(x.shape[axis] for axis in axes) > _RUN:
        run = sorted(axis for axis in axes if x.shape[axis] > 1)
        while len(run) > 1 and prod(x.shape[axis] for axis in run) > _RUN:
            del run[0]
        if x.shape[run[0]] <= _RUN:
            x = x.sum(run, x.dtype, keepdims=True)
        else:
            x = _in_runs(x, run[0]).sum(run[0] + 1, x.dtype)
    return x


def _staged_product(axes: tuple[Axes, ...], element: str, *sides: Array) -> Array:
    def arranged(x: Array, contracted: Axes, batch: Axes) -> Array:
        order = (*batch, *contracted)
        x = jnp.moveaxis(x, order, range(len(order)))
        x = x.reshape(*x.shape[: len(batch)], -1, *x.shape[len(order) :])
        return _in_runs(x, len(batch))

    runs = len(axes[2])
    leading = tuple(range(runs + 1))
    products = lax.dot_general(
        *map(arranged, sides, axes[:2], axes[2:]),
        (((runs + 1,), (runs + 1,)), (leading, leading)),
        preferred_element_type=DTYPES[element],
    )
    return _partial_sums((runs,), products).sum(runs, products.dtype)


def _in_runs(x: Array, axis: int) -> Array:
    """Fold an axis in two. If no fair length of run divides it, zeros fill the last run."""
    size = x.shape[axis]
    run = next((n for n in range(_RUN, _RUN // 32, -1) if size % n == 0), _RUN)
    if extra := -size % run:
        x = jnp.pad(x, [(0, extra if i == axis else 0) for i in range(x.ndim)])
    return x.reshape(*x.shape[:axis], -1, run, *x.shape[axis + 1 :])
