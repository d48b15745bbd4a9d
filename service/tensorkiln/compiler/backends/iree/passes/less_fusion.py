"""Barriers that keep IREE from fusing operations, for a program that it otherwise rejects."""

from collections.abc import Callable

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from tensorkiln.compiler.backends.iree.passes.open_sizes import linalg
from tensorkiln.compiler.backends.iree.passes.open_sizes.sizes import Sizes
from tensorkiln.compiler.backends.iree.passes.passed_constants import copy_passed_constants
from tensorkiln.compiler.backends.iree.passes.structure.initial_values import (
    separate_lone_initial_values,
)
from tensorkiln.compiler.expansions.tensors import convert
from tensorkiln.compiler.mlir import SEQUENCES, foreign_dialects, operations
from tensorkiln.compiler.program import Program

# What operations on open sizes have become.
_LOWERED = ("linalg.generic", "tensor.extract_slice")
_ANCHORS = {
    f"stablehlo.{name}"
    for name in (
        *("convolution", "dot", "dot_general", "reduce", "reduce_window"),
        *("gather", "scatter", "dynamic_slice", "dynamic_update_slice", "concatenate", "pad"),
    )
}


def fuse_only_simple_operations(program: Program) -> None:
    """Products, reductions and indexing each get a kernel of their own."""
    _separate(program, lambda op: op.operation.name in (*_ANCHORS, *_LOWERED))


def fuse_nothing(program: Program) -> None:
    _separate(program, lambda op: op.operation.name.startswith(("stablehlo.", *_LOWERED)))


def _separate(program: Program, is_kept_apart: Callable[[ir.OpView], bool]) -> None:
    copy_passed_constants(program)
    separate_lone_initial_values(program)
    values = {
        value: None
        for op in operations(program.module)
        if op.results and op.operation.parent.name in SEQUENCES and is_kept_apart(op)
        for value in [*op.operands, *op.results]
    }
    for value in filter(_can_be_hidden, values):
        uses = [(use.owner, use.operand_number) for use in value.uses]
        with foreign_dialects(), ir.InsertionPoint.after(value.owner), value.location:
            hidden = _hidden(value)
        for user, number in uses:
            user.operands[number] = hidden


def _hidden(value: ir.Value) -> ir.Value:
    if value.type.has_static_shape:
        return stablehlo.OptimizationBarrierOp([value]).results[0]
    sizes = Sizes()
    return convert(
        linalg.hidden(sizes, linalg.signless_operand(sizes, value)), value.type.element_type
    )


def _can_be_hidden(value: ir.Value) -> bool:
    """IREE must see the sizes and indices that are constant, and the buffers that kernels fill."""
    if isinstance(value.owner, ir.Block | stablehlo.ConstantOp | stablehlo.OptimizationBarrierOp):
        return False
    is_buffer = value.owner.operation.name in ("tensor.empty", "linalg.fill")
    return isinstance(value.type, ir.RankedTensorType) and not is_buffer
