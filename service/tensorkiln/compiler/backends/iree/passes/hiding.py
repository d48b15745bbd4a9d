"""A barrier before or after an operation, which IREE neither looks nor fuses across."""

from collections.abc import Sequence

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from tensorkiln.compiler.expansions.retyping import follow
from tensorkiln.compiler.expansions.terms import Term
from tensorkiln.compiler.mlir import before


def hide_operands(op: ir.OpView, positions: Sequence[int]) -> None:
    if positions:
        with before(op):
            barrier = stablehlo.OptimizationBarrierOp([op.operands[i] for i in positions])
        for position, hidden in zip(positions, barrier.results, strict=True):
            op.operands[position] = hidden


def hide_inputs(op: ir.OpView) -> None:
    """For an operation whose first operands are its `inputs`."""
    hide_operands(op, range(len(op.inputs)))


def hide_results(op: ir.OpView) -> None:
    for result in op.results:
        follow(result, lambda term: Term(stablehlo.optimization_barrier([term.value])))
