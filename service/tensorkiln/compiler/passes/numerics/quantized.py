"""Turn quantized types, which IREE does not take, into integers and arithmetic on them."""

from tensorkiln.compiler.mlir import run_pipeline
from tensorkiln.compiler.passes.numerics.retyping import touching
from tensorkiln.compiler.program import Program


def expand_quantized(program: Program) -> None:
    if touching(program.module, lambda element: element.startswith("!quant.")):
        passes = "stablehlo-legalize-quantized-op-to-qdq,stablehlo-legalize-quant-to-math"
        run_pipeline(program.module, f"func.func({passes})")
