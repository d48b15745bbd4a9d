"""StableHLO to a `.vmfb`."""

import tempfile
from pathlib import Path

from jaxlib.mlir import ir

from tensorkiln.compiler.backends.iree import driver
from tensorkiln.compiler.backends.iree.device import resolve
from tensorkiln.compiler.mlir import canonical_text, operations, position
from tensorkiln.compiler.passes.numerics.pipeline import NUMERIC_PASSES
from tensorkiln.compiler.passes.shared import run_passes
from tensorkiln.compiler.passes.simplify import simplify
from tensorkiln.compiler.passes.structure.pipeline import STRUCTURAL_PASSES
from tensorkiln.compiler.program import Program
from tensorkiln.compiler.source import Position, note, unsupported
from tensorkiln.compiler.types import node_of
from tensorkiln.schema.manifest import REFLECTION_KEY, ModuleLabel, Requirements
from tensorkiln.schema.signature import Signature, Tuple
from tensorkiln.schema.target import Target
from tensorkiln.toolchain import installed_compilers

_FLAGS = [
    "--iree-input-type=stablehlo",
    # IREE's defaults narrow f64 to f32 without a word.
    "--iree-input-demote-f64-to-f32=false",
    "--iree-vm-target-extension-f64=true",
    "--iree-vm-target-truncate-unsupported-floats=false",
    "--iree-vm-bytecode-module-strip-source-map=true",
]
_OTHERWISE = "for a CPU, a target with the XLA back end (xla/x86-64-avx2) may take it"


class IreeBackend:
    extension = ".vmfb"

    def __init__(self, target: Target) -> None:
        self._device = resolve(target)
        self.device = self._device.name
        self.requirements = Requirements(
            runtime="iree-base-runtime",
            runtime_version=installed_compilers().iree,
            driver=self._device.driver,
            cpu_architecture=target.cpu_architecture,
            cpu_features=self._device.cpu_features,
        )

    def legalise(self, program: Program) -> None:
        program.notes += map(note, self._device.notes)
        # Numeric expansions index and loop, so the structural passes see their output too.
        run_passes(program, [*NUMERIC_PASSES, *STRUCTURAL_PASSES, simplify])

    def emit_module(self, program: Program, out: Path) -> None:
        self._compile(program, out)

    def emit_object(self, program: Program, kernels: Path, out: Path) -> None:
        """The module then names its kernels, which are linked into the caller's program."""
        self._compile(
            program,
            out,
            "--iree-llvmcpu-link-embedded=false",
            "--iree-llvmcpu-link-static",
            f"--iree-llvmcpu-static-library-output-path={kernels}",
        )

    def emit_assembly(self, program: Program, out: Path) -> None:
        with tempfile.TemporaryDirectory() as name:
            dumps = Path(name)
            self._compile(
                program,
                dumps / "module",
                f"--iree-hal-dump-executable-intermediates-to={dumps}",
                f"--iree-hal-dump-executable-binaries-to={dumps}",
            )
            listings = sorted(dumps.glob(f"*{self._device.assembly_suffix}"))
            texts = [listing.read_bytes() for listing in listings]
        out.write_bytes(b"\n".join(texts) or b"/* This program needs no kernel. */\n")

    def _compile(self, program: Program, out: Path, *flags: str) -> None:
        self._label(program.function)
        text = canonical_text(program.module)
        try:
            driver.compile_module(text, [*_FLAGS, *self._device.flags, *flags], out)
        except driver.IreeRefusal as refusal:
            at = _origin(program.module, text, refusal.place)
            raise unsupported(f"IREE cannot compile this: {refusal}", at, _OTHERWISE) from None

    def _label(self, main: ir.OpView) -> None:
        """Have the module say what it needs, so that `load` can refuse a bare one too."""
        outputs = [node_of(type_) for type_ in main.type.results]
        signature = Signature(
            inputs=[node_of(type_) for type_ in main.type.inputs],
            output=outputs[0] if len(outputs) == 1 else Tuple(items=outputs),
        )
        label = ModuleLabel(signature=signature, requires=self.requirements)
        value = ir.StringAttr.get(label.model_dump_json(exclude_none=True))
        main.attributes["iree.reflection"] = ir.DictAttr.get({REFLECTION_KEY: value})


def _origin(module: ir.Module, text: str, place: tuple[int, int] | None) -> Position | None:
    """Trace a place in the text that IREE was given back to the uploaded text."""
    if place is None:
        return None
    reread = ir.Module.parse(text)
    for original, printed in zip(operations(module), operations(reread), strict=True):
        if (at := position(printed.location)) and (at.line, at.column) == place:
            return position(original.location)
    return None
