"""Hide from IREE where the input of a strided window of one element comes from.

It fuses the two, and then writes only those elements of the input that the window reads.
"""

from tensorkiln.compiler.backends.iree.passes.hiding import hide_inputs
from tensorkiln.compiler.expansions.windows import Window
from tensorkiln.compiler.mlir import operations
from tensorkiln.compiler.program import Program


def isolate_point_windows(program: Program) -> None:
    for op in operations(program.module, "stablehlo.reduce_window"):
        window = Window.of(op)
        is_strided_point = set(window.sizes) == {1} and set(window.strides) != {1}
        if is_strided_point and op.inputs[0].type.has_static_shape:
            hide_inputs(op)
