"""The right answer: XLA's, for the program as it was before a back end's passes."""

import io
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import cached_property, partial
from threading import Thread

from jaxlib.mlir import ir

from tensorkiln.compiler.backends.xla import driver
from tensorkiln.compiler.backends.xla.backend import legalise_for_xla
from tensorkiln.compiler.mlir import operations, position
from tensorkiln.compiler.passes.refine_shapes import refine_shapes
from tensorkiln.compiler.passes.shared import back_end_passes, run_passes
from tensorkiln.compiler.program import Program
from tensorkiln.compiler.source import unsupported
from tensorkiln.compiler.types import byte_size
from tensorkiln.compiler.verify import seeded
from tensorkiln.compiler.verify.comparison import tolerance_of
from tensorkiln.compiler.verify.uploaded import MAX_BYTES
from tensorkiln.runtime.values import Array
from tensorkiln.runtime.xla_module import Module
from tensorkiln.schema.problem import Fault, program_fault

UPLOAD_HELP = "send values that suit the program, as a .npz in the `inputs` part"
# Tried in turn for every open size, until one meets the program's constraints.
_OPEN_SIZES = (3, 4, 8, 12, 32, 128, 1)
_LOOP_SECONDS = 60


class Reference:
    def __init__(self, program: Program, inputs: Sequence[Array] | None, optimised: bool) -> None:
        """Takes a copy, with the shapes of `inputs` or of our own choice. Compiles nothing yet."""
        if random := operations(program.module, "stablehlo.rng"):
            raise unsupported(
                "this cannot be verified: each back end draws other values for rng",
                position(random[0].location),
                help="use rng_bit_generator with the state as a parameter, or leave verify out",
            )
        if inputs is None:
            self._program = _with_chosen_sizes(program)
        else:
            self._program = _with_shapes(program, [list(array.shape) for array in inputs])
        main = self._program.function.type
        if (total := sum(map(byte_size, [*main.inputs, *main.results]))) > MAX_BYTES:
            raise unsupported(
                f"this is too large to verify: its inputs and outputs hold {total:,} bytes, "
                f"and the limit is {MAX_BYTES:,}"
            )
        self.tolerance = tolerance_of(self._program.module)
        self._level = None if optimised else 0

    @cached_property
    def run(self) -> Module:
        return Module(driver.compile_module(self._program.module, level=self._level))

    def on_seeded_inputs(self) -> tuple[list[Array], list[Array]]:
        seconds = _LOOP_SECONDS if operations(self._program.module, "stablehlo.while") else None
        return seeded.best_draw(self._program, partial(within, seconds, self.run))


def within(
    seconds: float | None, run: Callable[[Sequence[Array]], list[Array]], inputs: Sequence[Array]
) -> list[Array]:
    """A run that is given up on cannot be stopped. It ends with the process, which is soon."""
    outcome: Future[list[Array]] = Future()

    def work() -> None:
        try:
            outcome.set_result(run(inputs))
        except Exception as error:
            outcome.set_exception(error)

    Thread(target=work, daemon=True).start()
    try:
        return outcome.result(seconds)
    except TimeoutError:
        raise program_fault(
            "compile_timeout",
            f"on seeded inputs, the program's loops had not ended after {seconds:g} s",
            help=UPLOAD_HELP,
        ) from None


def _with_chosen_sizes(program: Program) -> Program:
    declared = [tensor.shape for tensor in program.signature.flat_inputs]
    if not any(None in shape for shape in declared):
        return _with_shapes(program, [])
    for size in _OPEN_SIZES:
        try:
            return _with_shapes(program, [[size if n is None else n for n in s] for s in declared])
        except Fault as error:
            if error.problem.code != "invalid_program":
                raise
    raise unsupported("verify found no sizes that the program accepts", help=UPLOAD_HELP)


def _with_shapes(program: Program, shapes: Sequence[list[int]]) -> Program:
    program.module.operation.write_bytecode(bytecode := io.BytesIO())
    copy = Program(ir.Module.parse(bytecode.getvalue()), program.entry, program.signature)
    refine_shapes(copy, {str(index): shape for index, shape in enumerate(shapes)})
    run_passes(copy, back_end_passes("xla", legalise_for_xla))
    return copy
