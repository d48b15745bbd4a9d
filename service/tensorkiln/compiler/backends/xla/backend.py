"""StableHLO to a `.xla`: jaxlib's serialized executable."""

import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from tensorkiln.compiler.assertions import assert_in_xla
from tensorkiln.compiler.backends.xla import driver
from tensorkiln.compiler.mlir import canonical_text
from tensorkiln.compiler.passes.numerics.quantized import expand_quantized
from tensorkiln.compiler.program import Program
from tensorkiln.compiler.source import note, unsupported
from tensorkiln.compiler.workshop import Workshop, key_of
from tensorkiln.cpu import FEATURES
from tensorkiln.runtime.values import Array
from tensorkiln.schema.manifest import ModuleLabel, Requirements, Tuning
from tensorkiln.schema.problem import fault
from tensorkiln.schema.target import Target
from tensorkiln.schema.xla_isa import isa_of, local_levels
from tensorkiln.schema.xla_label import label_field, without_label
from tensorkiln.toolchain import installed_compilers


def legalise_for_xla(program: Program) -> None:
    expand_quantized(program)
    assert_in_xla(program)


class XlaBackend:
    extension = ".xla"
    device = "cpu"

    def __init__(self, target: Target, workshop: Workshop) -> None:
        self._shelf = workshop.shelf
        self._level: int | None = None
        self.tuning: Tuning | None = None
        self.is_equivalent = False
        self._isa = isa = isa_of(target)
        if isa not in local_levels():
            raise fault(
                "invalid_target",
                f"config: XLA builds only for a CPU like the one that it runs on, "
                f"and this is not {isa.architecture} with {isa.feature}",
            )
        driver.cap_instructions(isa)
        self.requirements = Requirements(
            runtime="jaxlib",
            runtime_version=installed_compilers().jaxlib,
            driver="cpu",
            cpu_architecture=isa.architecture,
        )

    def legalise(self, program: Program) -> None:
        legalise_for_xla(program)

    def hurry(self) -> None:
        self._level = 1

    def tune(self, program: Program, inputs: Sequence[Array] | None) -> None:
        self.tuning = Tuning(skipped="the XLA back end has no candidates but its defaults")

    def emit_module(self, program: Program, out: Path) -> None:
        key = key_of("xla", canonical_text(program.module), self._isa.name, str(self._level))
        known = self._shelf.find([key]).get(key)
        self.is_equivalent = known is not None
        executable = (
            without_label(known)
            if known
            else driver.compile_module(program.module, level=self._level)
        )
        enabled = driver.enabled_features(executable)
        features = [name for name in FEATURES[self._isa.architecture] if name in enabled]
        if self._isa.feature not in features or any(map(self._isa.excludes, features)):
            raise fault("internal_error", f"XLA did not build for {self._isa.name}: {features}")
        self.requirements = self.requirements.model_copy(update={"cpu_features": features})
        program.notes.append(
            note(
                f"XLA caps only the vector instructions, at {self._isa.name}, so the required CPU "
                "features include the builder's others; its bytes differ from build to build"
            )
        )
        label = ModuleLabel(signature=program.flat_signature, requires=self.requirements)
        out.write_bytes(module := executable + label_field(label))
        if not known:
            self._shelf.keep(key, module)

    def emit_assembly(self, program: Program, out: Path) -> None:
        if not shutil.which("objdump"):
            raise unsupported("XLA's assembly needs objdump (binutils), which this worker lacks")
        with tempfile.TemporaryDirectory() as dumps, out.open("wb") as listing:
            driver.compile_module(program.module, Path(dumps), self._level)
            if objects := sorted(path.name for path in Path(dumps).glob("*.o")):
                command = ["objdump", "--disassemble", "--reloc", "--no-show-raw-insn", *objects]
                subprocess.run(command, cwd=dumps, stdout=listing, check=True)
            else:
                listing.write(b"/* This program needs no kernel. */\n")
