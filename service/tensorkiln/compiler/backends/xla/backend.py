"""StableHLO to a `.xla`: jaxlib's serialized executable."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from tensorkiln.compiler.assertions import assert_in_xla
from tensorkiln.compiler.backends.xla import driver
from tensorkiln.compiler.passes.numerics.quantized import expand_quantized
from tensorkiln.compiler.program import Program
from tensorkiln.compiler.source import note, unsupported
from tensorkiln.cpu import FEATURES
from tensorkiln.schema.manifest import ModuleLabel, Requirements
from tensorkiln.schema.problem import fault
from tensorkiln.schema.target import Target
from tensorkiln.schema.xla_isa import isa_of, local_levels
from tensorkiln.schema.xla_label import label_field
from tensorkiln.toolchain import installed_compilers


def legalise_for_xla(program: Program) -> None:
    expand_quantized(program)
    assert_in_xla(program)


class XlaBackend:
    extension = ".xla"
    device = "cpu"

    def __init__(self, target: Target) -> None:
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

    def emit_module(self, program: Program, out: Path) -> None:
        executable = driver.compile_module(program.module)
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
        with out.open("wb") as file:
            file.writelines([executable, label_field(label)])

    def emit_assembly(self, program: Program, out: Path) -> None:
        if not shutil.which("objdump"):
            raise unsupported("XLA's assembly needs objdump (binutils), which this worker lacks")
        with tempfile.TemporaryDirectory() as dumps, out.open("wb") as listing:
            driver.compile_module(program.module, Path(dumps))
            if objects := sorted(path.name for path in Path(dumps).glob("*.o")):
                command = ["objdump", "--disassemble", "--reloc", "--no-show-raw-insn", *objects]
                subprocess.run(command, cwd=dumps, stdout=listing, check=True)
            else:
                listing.write(b"/* This program needs no kernel. */\n")
