"""Make bf16 numbers from f32 ones, for SPIR-V. IREE cannot make them from integers."""

from tensorkiln.compiler.backends.iree.passes.hiding import hide_results
from tensorkiln.compiler.expansions.retyping import compute_in
from tensorkiln.compiler.expansions.terms import element_of, is_float
from tensorkiln.compiler.mlir import operations
from tensorkiln.compiler.program import Program


def make_bfloats_from_floats(program: Program) -> None:
    for op in operations(program.module, "stablehlo.convert", "stablehlo.iota"):
        if element_of(op.result) == "bf16" and not any(map(is_float, map(element_of, op.operands))):
            compute_in(op.result, "f32")
            hide_results(op)  # or IREE joins the two conversions again
