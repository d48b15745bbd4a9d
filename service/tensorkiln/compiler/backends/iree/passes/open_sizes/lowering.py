"""The pass that follows a program's sizes in order, checks them, and lowers what IREE cannot."""

from collections.abc import Callable

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import arith

from tensorkiln.compiler.backends.iree.passes.open_sizes import (
    barriers,
    broadcasts,
    concatenation,
    convolutions,
    differences,
    dots,
    gathers,
    linalg,
    padding,
    pooling,
    reshapes,
    slices,
    unchanged,
)
from tensorkiln.compiler.backends.iree.passes.open_sizes.long_loops import check_loop_length
from tensorkiln.compiler.backends.iree.passes.open_sizes.scalars import from_element
from tensorkiln.compiler.backends.iree.passes.open_sizes.sizes import Sizes
from tensorkiln.compiler.backends.iree.passes.open_sizes.tiled_calls import tiled_call
from tensorkiln.compiler.backends.iree.tiled.layer import TILED_CALL
from tensorkiln.compiler.expansions.open_sizes.symbolic import inputs_of
from tensorkiln.compiler.expansions.tensors import convert, i32
from tensorkiln.compiler.mlir import (
    CONTROL_FLOW,
    before,
    foreign_dialects,
    operations,
    replace,
    run_pipeline,
    values_under,
)
from tensorkiln.compiler.passes.check_custom_calls import SHAPE_ASSERTION
from tensorkiln.compiler.passes.from_shape_dialects import from_shape_dialects
from tensorkiln.compiler.passes.refine_shapes import TAKE_SIZES, assertion_message
from tensorkiln.compiler.program import Program
from tensorkiln.compiler.types import is_dynamic


def lower_open_sizes(program: Program, checks_loops: bool = False) -> None:
    is_open = any(is_dynamic(value.type) for value in values_under(program.module))
    if not is_open and not operations(program.module, *TAKE_SIZES):
        return
    from_shape_dialects(program)  # CHLO's expansions measure tensors with those
    sizes, block = Sizes(), program.function.entry_block
    for number, argument in enumerate(block.arguments):
        sizes.measure(argument, frozenset({number}))
    with foreign_dialects():
        # Last, since what is known of sizes refers to the operations that are replaced.
        # Users go first, since a replacement may be another replaced operation's result.
        for op, values in reversed(_lower_block(block, sizes, checks_loops)):
            replace(op, values)
        run_pipeline(program.module, "cse")


def _lower_block(
    block: ir.Block, sizes: Sizes, checks_loops: bool
) -> list[tuple[ir.OpView, list[ir.Value]]]:
    replacements = []
    for op in list(block.operations):
        name = op.operation.name
        sizes.integers.follow(op)
        is_open = any(is_dynamic(value.type) for value in [*op.operands, *op.results])
        if name in _RULES and (is_open or name in (*TAKE_SIZES, "stablehlo.custom_call")):
            with before(op):
                if checks_loops:
                    check_loop_length(op, sizes)
                if (values := _RULES[name](op, sizes)) is not None:
                    pairs = zip(values, op.results, strict=True)
                    replacements.append((op, [_as_result(sizes, *pair) for pair in pairs]))
            continue
        blocks = [region.blocks[0] for region in op.regions] if name in CONTROL_FLOW else []
        if is_open:
            inputs = inputs_of(size for each in op.operands for size in sizes.of(each))
            for value in [*op.results, *(value for each in blocks for value in each.arguments)]:
                sizes.measure(value, inputs)
        for inner in blocks:
            with sizes.scope():
                replacements += _lower_block(inner, sizes, checks_loops)
    return replacements


def _as_result(sizes: Sizes, value: ir.Value, result: ir.Value) -> ir.Value:
    sizes.record(result, sizes.of(value))
    shaped = linalg.cast(value, ir.RankedTensorType.get(result.type.shape, value.type.element_type))
    return convert(shaped, result.type.element_type)


def _custom_call(op: ir.OpView, sizes: Sizes) -> list[ir.Value] | None:
    """IREE drops a shape assertion."""
    if op.call_target_name.value == TILED_CALL:
        return tiled_call(op, sizes)
    if op.call_target_name.value != SHAPE_ASSERTION:
        return None
    sizes.check(sizes.held_by(op.operands[0])[0], assertion_message(op))
    return []


def _dimension_size(op: ir.OpView, sizes: Sizes) -> list[ir.Value]:
    """IREE cannot measure an unsigned tensor."""
    size = sizes.host.index(sizes.of(op.operand)[op.dimension.value])
    return [from_element(arith.index_cast(i32(), size))]


# A rule gives the values that replace an operation, or None to keep it.
_RULES: dict[str, Callable[[ir.OpView, Sizes], list[ir.Value] | None]] = {
    **{f"stablehlo.{name}": unchanged.same_shape for name in unchanged.ELEMENTWISE},
    "chlo.constant_like": broadcasts.constant_like,
    "stablehlo.batch_norm_inference": unchanged.batch_norm,
    "stablehlo.batch_norm_training": unchanged.batch_norm,
    "stablehlo.bitcast_convert": reshapes.bitcast_convert,
    "stablehlo.broadcast_in_dim": broadcasts.broadcast,
    "stablehlo.compare": differences.subtract_or_compare,
    "stablehlo.concatenate": concatenation.concatenate,
    "stablehlo.convolution": convolutions.convolution,
    "stablehlo.custom_call": _custom_call,
    "stablehlo.dot": dots.dot,
    "stablehlo.dot_general": dots.dot,
    "stablehlo.dynamic_broadcast_in_dim": broadcasts.broadcast,
    "stablehlo.dynamic_conv": convolutions.convolution,
    "stablehlo.dynamic_gather": gathers.gather,
    "stablehlo.dynamic_iota": broadcasts.iota,
    "stablehlo.dynamic_pad": padding.pad,
    "stablehlo.dynamic_reshape": reshapes.reshape,
    "stablehlo.dynamic_slice": slices.dynamic_slice,
    "stablehlo.dynamic_update_slice": slices.dynamic_update_slice,
    "stablehlo.einsum": dots.einsum,
    "stablehlo.gather": gathers.gather,
    "stablehlo.get_dimension_size": _dimension_size,
    "stablehlo.optimization_barrier": barriers.barrier,
    "stablehlo.pad": padding.pad,
    "stablehlo.real_dynamic_slice": slices.real_dynamic_slice,
    "stablehlo.reduce": unchanged.reduce,
    "stablehlo.reduce_window": pooling.reduce_window,
    "stablehlo.reshape": reshapes.reshape,
    "stablehlo.reverse": slices.reverse,
    "stablehlo.scatter": unchanged.scatter,
    "stablehlo.slice": slices.fixed_slice,
    "stablehlo.sort": unchanged.same_shape,
    "stablehlo.subtract": differences.subtract_or_compare,
    "stablehlo.transpose": unchanged.transpose,
}
