"""One verification, from the choice of what to run to its record."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tensorkiln.compiler.backends.interface import Backend
from tensorkiln.compiler.backends.iree.backend import IreeBackend
from tensorkiln.compiler.program import Program
from tensorkiln.compiler.source import note
from tensorkiln.compiler.verify import comparison
from tensorkiln.compiler.verify.reference import UPLOAD_HELP, Reference
from tensorkiln.errors import ExecutionError
from tensorkiln.runtime.program import load
from tensorkiln.runtime.requirements import runs_here
from tensorkiln.runtime.values import Array
from tensorkiln.schema.manifest import Verification
from tensorkiln.schema.problem import Fault, program_fault


class Verifier:
    """Made before the back end's passes, so bad inputs are refused before anything is compiled."""

    def __init__(self, program: Program, backend: Backend, inputs: Sequence[Array] | None) -> None:
        self._backend, self._inputs = backend, inputs
        # XLA's own artifact is held against an unoptimised build, or the check could not fail.
        self._is_xla = backend.requirements.runtime == "jaxlib"
        self._reference = Reference(program, self._inputs, optimised=not self._is_xla)
        self._runs_here = runs_here(backend.requirements)

    def check(self, program: Program, module: Path) -> Verification:
        """`program` is what `module` was built from."""
        try:
            with np.errstate(all="ignore"):
                differences = self._differences(program, self._runnable(program, module))
        except ExecutionError as error:
            raise _failure(f"a run stopped: {str(error)[:500]}") from None
        for index, difference in enumerate(differences):
            if difference.mismatch:
                raise _failure(f"output {index} {difference.mismatch}")
        return Verification(
            checked="artifact" if self._runs_here else "host_build",
            inputs="seeded" if self._inputs is None else "uploaded",
            max_absolute_error=max((each.absolute for each in differences), default=0),
            max_relative_error=max((each.relative for each in differences), default=0),
        )

    def _runnable(self, program: Program, module: Path) -> bytes:
        if self._is_xla:
            program.notes.append(note("verified against XLA with LLVM's optimisations off"))
        if self._runs_here:
            return module.read_bytes()
        program.notes.append(
            note(
                "this artifact cannot run on the worker, so what was verified is the same lowered "
                "program built for the worker's CPU, and not the target's own code"
            )
        )
        with tempfile.TemporaryDirectory() as folder:
            assert isinstance(self._backend, IreeBackend)  # XLA builds only for this machine
            self._backend.stand_in().emit_module(program, built := Path(folder, "host.vmfb"))
            return built.read_bytes()

    def _differences(self, program: Program, module: bytes) -> list[comparison.Difference]:
        inputs: Sequence[Array]
        if self._inputs is None:
            inputs, wanted = self._reference.on_seeded_inputs()
        else:
            inputs, wanted = self._inputs, self._reference.run(self._inputs)
        if (share := comparison.finite_share(wanted)) < 0.5:
            weak = f"verification is weak: {1 - share:.0%} of XLA's values are NaN or infinite"
            program.notes.append(
                note(weak).model_copy(update={"severity": "warning", "help": UPLOAD_HELP})
            )
        got, tolerance = load(module).call_flat(*inputs), self._reference.tolerance
        found = [comparison.compare(a, b, tolerance) for a, b in zip(got, wanted, strict=True)]
        if not any(each.mismatch for each in found):
            return found
        outputs = zip(got, wanted, self._noise(inputs, wanted), strict=True)
        return [comparison.compare(a, b, tolerance, noise) for a, b, noise in outputs]

    def _noise(self, inputs: Sequence[Array], wanted: Sequence[Array]) -> list[float]:
        """Capped, so that a step in the function, as in `floor`, excuses nothing."""
        floats = [array for array in inputs if not comparison.is_exact(array)]
        cap = self._reference.tolerance * min(1, max(map(comparison.largest, floats), default=0))
        moved = self._reference.run([comparison.nudged(array) for array in inputs])
        return [min(cap, noise) for noise in map(comparison.rounding_noise, wanted, moved)]


def _failure(cause: str) -> Fault:
    return program_fault(
        "verification_failed",
        f"verification failed: {cause}",
        help="either the artifact is wrong, or the program's result depends on rounding or on the "
        f"order of a reduction; if the inputs are to blame, {UPLOAD_HELP}",
    )
