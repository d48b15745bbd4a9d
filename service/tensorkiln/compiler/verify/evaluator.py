"""The reference evaluator: it runs a program one operation at a time, on NumPy arrays.

Nothing is fused, nothing is updated in place, and no back end's pass has touched the program. So it
shares no fault with a compiler's optimiser. Loops and branches are walked here; `numpy_operations`
moves data, and `xla_operations` does the arithmetic.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import count

import numpy as np
from jaxlib.mlir import ir

from tensorkiln.compiler.expansions.dilated_inputs import pad_dilated_inputs
from tensorkiln.compiler.expansions.kernel_reversal import reverse_kernels
from tensorkiln.compiler.expansions.scalar_scatters import widen_scalar_scatters
from tensorkiln.compiler.mlir import inputs_of
from tensorkiln.compiler.passes.expand_quantized import expand_quantized
from tensorkiln.compiler.program import Program
from tensorkiln.compiler.verify import numpy_operations, xla_operations
from tensorkiln.compiler.verify.xla_operations import fits_an_array
from tensorkiln.runtime.values import Array

Values = dict[ir.Value, Array]


# A step of a loop takes some 20 µs an operation here, and nanoseconds when it is compiled.
WALK_SECONDS = 5.0
_LEAST_WALKED = 16


@dataclass
class _Step:
    op: ir.OpView
    run: Callable[[Values], Sequence[Array]]
    inputs: list[ir.Value]
    outputs: list[ir.Value]
    last_uses: list[ir.Value] = field(default_factory=list)


class Evaluator:
    """For a program with fixed sizes, as the shared passes leave it."""

    def __init__(self, program: Program) -> None:
        self._program = program.copy()
        expand_quantized(self._program)
        widen_scalar_scatters(self._program)
        reverse_kernels(self._program)
        pad_dilated_inputs(self._program)
        self._steps: dict[ir.Block, list[_Step]] = {}
        self._walk_until = 0.0
        self.has_compiled_a_loop = False
        """A loop ran for so long that XLA ran the rest of it whole, without fusion."""

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        self._walk_until = time.monotonic() + WALK_SECONDS
        with np.errstate(all="ignore"):
            results = self._run_block(self._program.function.entry_block, inputs, {})
        return [np.array(result, order="C") for result in results]

    def _run_block(
        self, block: ir.Block, arguments: Sequence[Array], outer: Values
    ) -> Sequence[Array]:
        if block not in self._steps:
            self._steps[block] = self._plan(block)
        values = outer | dict(zip(block.arguments, arguments, strict=True))
        *body, terminator = self._steps[block]
        for step in body:
            values.update(zip(step.outputs, step.run(values), strict=True))
            for value in step.last_uses:
                del values[value]
        return terminator.run(values)

    def _plan(self, block: ir.Block) -> list[_Step]:
        *body, terminator = block.operations
        steps = [self._step(op) for op in body if not _is_deferred(op)]
        steps.append(_compiled_step(terminator, list(terminator.operands)))
        needed = set(steps[-1].inputs)
        for step in reversed(steps[:-1]):
            step.last_uses = list({*step.inputs, *step.outputs} - needed)
            needed.update(step.inputs)
        return steps

    def _step(self, op: ir.OpView) -> _Step:
        inputs, outputs, name = inputs_of(op), list(op.results), op.operation.name
        if not all(map(_is_stored, inputs)):
            return _compiled_step(op, outputs)
        if name == "stablehlo.while":
            return _Step(op, lambda values: self._loop(op, _only(values, inputs)), inputs, outputs)
        if name in ("stablehlo.if", "stablehlo.case"):
            return _Step(
                op, lambda values: self._branch(op, _only(values, inputs)), inputs, outputs
            )
        if function := numpy_operations.function_of(op):
            return _Step(op, lambda values: function(*map(values.get, inputs)), inputs, outputs)
        return _compiled_step(op, outputs)

    def _loop(self, op: ir.OpView, values: Values) -> Sequence[Array]:
        condition, body = (region.blocks[0] for region in op.regions)
        state: Sequence[Array] = [values[operand] for operand in op.operands]
        for turn in count():
            if not self._run_block(condition, state, values)[0]:
                break
            if turn >= _LEAST_WALKED and time.monotonic() > self._walk_until:
                self.has_compiled_a_loop = True
                return xla_operations.resume_loop(op, state, values)
            state = self._run_block(body, state, values)
        return state

    def _branch(self, op: ir.OpView, values: Values) -> Sequence[Array]:
        index = int(values[op.operands[0]])
        if op.operation.name == "stablehlo.if":
            index = 1 - index
        region = op.regions[index if 0 <= index < len(op.regions) else len(op.regions) - 1]
        return self._run_block(region.blocks[0], [], values)


def _only(values: Values, wanted: Sequence[ir.Value]) -> Values:
    return {value: values[value] for value in wanted}


def _is_deferred(op: ir.OpView) -> bool:
    """Its result cannot be kept as an array, so it is computed along with each of its users."""
    return not all(map(fits_an_array, op.results))


def _is_stored(value: ir.Value) -> bool:
    return isinstance(value.owner, ir.Block) or not _is_deferred(value.owner)


def _compiled_step(op: ir.OpView, outputs: list[ir.Value]) -> _Step:
    if op.operation.name.endswith(".return") and all(map(_is_stored, outputs)):
        return _Step(op, lambda values: [values[value] for value in outputs], outputs, [])
    kernel = xla_operations.Kernel(op, _is_stored)
    return _Step(op, kernel, kernel.inputs, outputs)
