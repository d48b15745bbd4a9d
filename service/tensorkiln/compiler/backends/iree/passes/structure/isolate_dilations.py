"""Hide from IREE where a tensor that it spreads out comes from, and where it goes.

It merges an interior `pad` with one of the same value before it, and forgets that the first one's
edge is spread out too. With one after it, it may forget the gaps. Its simplifications can bring a
`pad` there from afar, so every computed tensor is hidden.
"""

from collections.abc import Sequence

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from tensorkiln.compiler.backends.iree.passes.hiding import hide_operands, hide_results
from tensorkiln.compiler.backends.iree.passes.structure.kernel_dilation import fills_kernel_gaps
from tensorkiln.compiler.expansions.windows import Window
from tensorkiln.compiler.mlir import operations
from tensorkiln.compiler.program import Program

_DILATING = ("stablehlo.pad", "stablehlo.reduce_window", "stablehlo.convolution")


def isolate_dilations(program: Program) -> None:
    inputs = set(program.function.arguments)
    for op in operations(program.module, *_DILATING):
        for index in _dilated_operands(op):
            value = op.operands[index]
            is_given = value in inputs or isinstance(value.owner, stablehlo.ConstantOp)
            if value.type.has_static_shape and not is_given:
                hide_operands(op, [index])
            if value.type.has_static_shape and isinstance(op, stablehlo.PadOp):
                hide_results(op)


def _dilated_operands(op: ir.OpView) -> list[int]:
    if isinstance(op, stablehlo.PadOp):
        return [0] if any(op.interior_padding) else []
    if isinstance(op, stablehlo.ReduceWindowOp):
        return list(range(len(op.inputs))) if _spreads(Window.of(op).base_dilations) else []
    window = Window.of_convolution(op)
    spread = _spreads(window.base_dilations), _spreads(window.dilations) and fills_kernel_gaps(op)
    return [index for index, is_spread in enumerate(spread) if is_spread]


def _spreads(dilations: Sequence[int]) -> bool:
    return max(dilations, default=1) > 1
