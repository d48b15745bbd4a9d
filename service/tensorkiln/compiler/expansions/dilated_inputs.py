"""Give one more window to an axis that XLA would take for a convolution's groups.

That is an unpadded axis whose input is dilated by the kernel's size, with a stride of one less. If
the kernel is longer than the input on another axis, XLA swaps the two, and aborts.
"""

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from tensorkiln.compiler.expansions.retyping import follow
from tensorkiln.compiler.expansions.tensors import cut, pairs_attribute, tensor_type
from tensorkiln.compiler.expansions.terms import Term
from tensorkiln.compiler.expansions.windows import Window
from tensorkiln.compiler.mlir import operations
from tensorkiln.compiler.program import Program


def pad_dilated_inputs(program: Program) -> None:
    for op in operations(program.module, "stablehlo.convolution"):
        numbers = stablehlo.ConvDimensionNumbers(op.dimension_numbers)
        window = Window.of_convolution(op)
        lengths = [op.lhs.type.shape[axis] for axis in numbers.input_spatial_dimensions]
        if all(size <= length for size, length in zip(window.sizes, lengths, strict=True)):
            continue
        for axis, size in enumerate(window.sizes):
            is_like_groups = window.base_dilations[axis] == size == window.strides[axis] + 1
            if is_like_groups and not any(window.padding[axis]) and 0 not in op.result.type.shape:
                window.padding[axis] = 0, window.strides[axis]
                op.attributes["padding"] = pairs_attribute(window.padding)
                _drop_last(op.result, numbers.output_spatial_dimensions[axis])


def _drop_last(result: ir.OpResult, axis: int) -> None:
    """The result gains an element along the axis, which its users do not see."""
    shape = list(result.type.shape)
    shape[axis] += 1
    result.set_type(tensor_type(shape, result.type.element_type))
    follow(result, lambda term: Term(cut(term.value, axis, 0, shape[axis] - 1)))
