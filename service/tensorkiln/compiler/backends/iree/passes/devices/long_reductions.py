"""Reduce long axes in stages, on GPUs.

Unless IREE can share a row among a subgroup, one thread gets all of it, with whatever is fused to
it. For a softmax over a vocabulary that takes minutes to compile, or exhausts the memory.
"""

from math import prod

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from tensorkiln.compiler.expansions.combiners import IDEMPOTENT, combiner, identity
from tensorkiln.compiler.expansions.regions import body_of, fill, scalar_types
from tensorkiln.compiler.expansions.tensors import reshape, scalar, tensor_type
from tensorkiln.compiler.mlir import before, operations
from tensorkiln.compiler.program import Program

_LONGEST = 1024
_LONGEST_SHARED = 1 << 16
_RUN = 256
_WIDEST_SUBGROUP = 64
# A combiner of these alone, such as argmax's, picks an argument, and may meet one many times.
_CHOOSING = {*IDEMPOTENT, "compare", "select", "return"}


def stage_long_reductions(program: Program, shares_rows: bool) -> None:
    for op in operations(program.module, "stablehlo.reduce"):
        type_, axes = op.operands[0].type, sorted(op.dimensions)
        if not type_.has_static_shape or 0 in type_.shape:
            continue
        if shares_rows and (len(op.results) > 1 or _is_shared(type_.shape, axes)):
            continue
        while prod(op.operands[0].type.shape[axis] for axis in axes) > _LONGEST:
            with before(op):
                if not (neutrals := _neutrals(op)):
                    break
                for index, stage in enumerate(_partly_reduced(op, axes, neutrals)):
                    op.operands[index] = stage


def _neutrals(op: ir.OpView) -> list[ir.Value]:
    """What each run may start from, and be padded with. Nothing, if that is not known."""
    elements = [value.type.element_type for value in op.inputs]
    numbers = [identity(combiner(op.body, i), element) for i, element in enumerate(elements)]
    known = [number for number in numbers if number is not None]
    if known == numbers:
        return list(map(scalar, known, elements))
    steps = {step.operation.name.removeprefix("stablehlo.") for step in op.body.blocks[0]}
    return list(op.init_values) if steps <= _CHOOSING else []


def _is_shared(shape: list[int], axes: list[int]) -> bool:
    is_row = axes == list(range(len(shape) - len(axes), len(shape)))
    terms = prod(shape[axis] for axis in axes)
    return is_row and terms <= _LONGEST_SHARED and prod(shape[-1:]) % _WIDEST_SUBGROUP == 0


def _partly_reduced(op: ir.OpView, axes: list[int], neutrals: list[ir.Value]) -> list[ir.Value]:
    """The inputs, with each run of their longest axis reduced to one element."""
    inputs = list(op.inputs)
    shape = list(inputs[0].type.shape)
    axis = max(reversed(axes), key=shape.__getitem__)
    run = min(shape[axis], _RUN)
    if extra := -shape[axis] % run:
        none = [0] * len(shape)
        high = [*none[:axis], extra, *none[axis + 1 :]]
        inputs = [
            stablehlo.pad(*pair, none, high, none) for pair in zip(inputs, neutrals, strict=True)
        ]
    shape[axis] = (shape[axis] + extra) // run
    runs = [reshape(x, [*shape[: axis + 1], run, *shape[axis + 1 :]]) for x in inputs]
    types = [tensor_type(shape, x.type.element_type) for x in inputs]
    stage = stablehlo.ReduceOp(types, runs, neutrals, [axis + 1])
    fill(stage.body, scalar_types([*inputs, *inputs]), body_of(op))
    return list(stablehlo.OptimizationBarrierOp(list(stage.results)).results)
