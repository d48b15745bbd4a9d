"""Copy a part of a tensor in a kernel of its own, unless it starts on a vector's edge, for SPIR-V.

A kernel that computes may move 16 bytes at a time. IREE then rounds each offset down to a whole
vector, so `2 * x[1:]` reads from `x[0]`. It may also forget a stride. A kernel that only copies
moves single elements.
"""

from collections.abc import Iterable
from itertools import accumulate
from math import prod

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from tensorkiln.compiler.backends.iree.faulty_fusions import VECTOR_BYTES
from tensorkiln.compiler.backends.iree.passes.hiding import hide_operands, hide_results
from tensorkiln.compiler.expansions.terms import element_of, width_of
from tensorkiln.compiler.expansions.windows import Window
from tensorkiln.compiler.mlir import operations
from tensorkiln.compiler.program import Program


def isolate_unaligned_slices(program: Program) -> None:
    def each(*names: str) -> list[ir.OpView]:
        return operations(program.module, *(f"stablehlo.{name}" for name in names))

    for op in each("slice"):
        if set(op.strides) - {1} or not _are_aligned(op.operand, enumerate(op.start_indices)):
            hide_results(op)
    for op in each("dynamic_slice", "real_dynamic_slice"):
        if not _are_aligned(op.operand, _single_steps(op.operand, op.result)):
            hide_results(op)
    for op in each("gather", "dynamic_gather"):
        if _is_an_open_slice(op):
            hide_results(op)
    for op in each("dynamic_pad"):
        hide_operands(op, [0])
        hide_results(op)
    for op in each("dynamic_update_slice"):
        if not _are_aligned(op.operand, _single_steps(op.operand, op.update)):
            hide_operands(op, [1])
    for op in each("pad"):
        if any(op.interior_padding) or not _are_aligned(op.result, enumerate(op.edge_padding_low)):
            hide_operands(op, [0])
            hide_results(op)  # a negative edge is a slice
    for op in each("concatenate"):
        axis = op.dimension.value
        ends = accumulate(max(part.type.shape[axis], 1) for part in op.inputs)
        if not _are_aligned(op.result, ((axis, end) for end in ends)):
            hide_operands(op, range(len(op.inputs)))
    for op in each("convolution"):
        axes = stablehlo.ConvDimensionNumbers(op.dimension_numbers).input_spatial_dimensions
        window = Window.of_convolution(op)
        is_shifted = window.has_gaps and not _are_aligned(op.lhs, ((axis, 1) for axis in axes))
        if is_shifted or set(window.base_dilations) - {1}:
            hide_operands(op, [0])


def _is_an_open_slice(gather: ir.OpView) -> bool:
    """As JAX writes `x[1:]` where a size is open."""
    offsets = stablehlo.GatherDimensionNumbers(gather.dimension_numbers).offset_dims
    return len(offsets) == gather.result.type.rank and not gather.operand.type.has_static_shape


def _single_steps(whole: ir.Value, part: ir.Value) -> list[tuple[int, int]]:
    """One along each axis on which the part may start anywhere."""
    sizes = zip(whole.type.shape, part.type.shape, strict=True)
    return [(axis, 1) for axis, (size, cut) in enumerate(sizes) if size != cut or size < 0]


def _are_aligned(whole: ir.Value, offsets: Iterable[tuple[int, int]]) -> bool:
    """Each is an axis and a number of steps along it. An open size may be one."""
    width = max(width_of(element_of(whole)) // 8, 1)
    shape = [max(size, 1) for size in whole.type.shape]
    return all(
        steps * prod(shape[axis + 1 :]) * width % VECTOR_BYTES == 0 for axis, steps in offsets
    )
