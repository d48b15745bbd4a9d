"""StableHLO to a `.vmfb`."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from jaxlib.mlir import ir

from tensorkiln.compiler.backends.iree import driver, recipes
from tensorkiln.compiler.backends.iree.builder import Builder, Setback
from tensorkiln.compiler.backends.iree.device import resolve
from tensorkiln.compiler.backends.iree.recipes import Recipe
from tensorkiln.compiler.backends.iree.tuning import tune
from tensorkiln.compiler.backends.iree.weights import key_of_program
from tensorkiln.compiler.forks import in_fork
from tensorkiln.compiler.mlir import canonical_text, operations, position
from tensorkiln.compiler.passes.numerics.pipeline import NUMERIC_PASSES
from tensorkiln.compiler.passes.shared import run_passes
from tensorkiln.compiler.passes.simplify import simplify
from tensorkiln.compiler.passes.structure.pipeline import STRUCTURAL_PASSES
from tensorkiln.compiler.program import Program
from tensorkiln.compiler.source import Position, note, unsupported
from tensorkiln.compiler.types import node_of
from tensorkiln.compiler.workshop import Workshop, key_of
from tensorkiln.cpu import host_config
from tensorkiln.runtime.values import Array
from tensorkiln.schema.manifest import REFLECTION_KEY, ModuleLabel, Requirements, Tuning
from tensorkiln.schema.signature import Signature, Tuple
from tensorkiln.schema.target import Target
from tensorkiln.toolchain import installed_compilers

_OTHERWISE = "for a CPU, a target with the XLA back end (xla/x86-64-avx2) may take it"


class IreeBackend:
    extension = ".vmfb"

    def __init__(self, target: Target, workshop: Workshop) -> None:
        self._device, self._workshop = resolve(target, workshop.shelf), workshop
        self._builder = Builder(self._device, workshop.shelf)
        self._recipe: Recipe = ()
        self.tuning: Tuning | None = None
        self.is_equivalent = False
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

    def hurry(self) -> None:
        self._recipe = ("fast",) if self.device == "cpu" else ()

    def tune(self, program: Program, inputs: Sequence[Array] | None) -> None:
        self._label(program.function)
        self.tuning = tune(program, self.requirements, self._builder, self._workshop, inputs)
        self._recipe = tuple(self.tuning.chosen)

    def stand_in(self) -> "IreeBackend":
        """One that builds in the same way, for this machine's CPU."""
        other = IreeBackend(Target(**host_config()), self._workshop)
        other._recipe = self._recipe
        return other

    def emit_module(self, program: Program, out: Path) -> None:
        self._label(program.function)
        key = key_of("module", key_of_program(program), *self._device.flags, *self._recipe)
        # A template is shared by all weights, so this marks the program itself as built before.
        was_built = self._workshop.shelf.find([key])
        parts = self._from_pieces(program) or [memoryview(self._compile(program))]
        self.is_equivalent = bool(was_built) and not self._builder.has_compiled
        if not was_built:
            self._workshop.shelf.keep(key, b"")
        with out.open("wb") as file:
            file.writelines(parts)

    def emit_object(self, program: Program, kernels: Path, out: Path) -> None:
        """The module then names its kernels, which are linked into the caller's program."""
        module = self._compile(
            program,
            "--iree-llvmcpu-link-embedded=false",
            "--iree-llvmcpu-link-static",
            f"--iree-llvmcpu-static-library-output-path={kernels}",
        )
        out.write_bytes(module)

    def emit_assembly(self, program: Program, out: Path) -> None:
        with tempfile.TemporaryDirectory() as name:
            dumps = Path(name)
            self._compile(
                program,
                f"--iree-hal-dump-executable-intermediates-to={dumps}",
                f"--iree-hal-dump-executable-binaries-to={dumps}",
            )
            listings = sorted(dumps.glob(f"*{self._device.assembly_suffix}"))
            texts = [listing.read_bytes() for listing in listings]
        out.write_bytes(b"\n".join(texts) or b"/* This program needs no kernel. */\n")

    def _from_pieces(self, program: Program) -> list[memoryview] | None:
        try:
            return self._builder.build(program, self._recipe, self._seconds_for_recipe())
        except Setback as setback:
            if not self._recipe:
                print(f"compiling in one piece, without the kernel cache: {setback}", flush=True)
                return None
            self._give_up_recipe(program, str(setback))
        return self._from_pieces(program)

    def _compile(self, program: Program, *flags: str) -> bytes:
        """In one piece. It is this that decides whether IREE can compile a program."""
        self._label(program.function)
        if self._recipe:
            forked = in_fork(
                lambda: self._compile_by_recipe(program, flags), self._seconds_for_recipe()
            )
            if forked.value is not None:
                return forked.value
            self._give_up_recipe(program, forked.cause)
        text = canonical_text(program.module)
        try:
            return driver.compile_module(text, [*self._device.flags, *flags])
        except driver.IreeRefusal as refusal:
            at = _origin(program.module, text, refusal.place)
            raise unsupported(f"IREE cannot compile this: {refusal}", at, _OTHERWISE) from None

    def _compile_by_recipe(self, program: Program, flags: Sequence[str]) -> bytes:
        driver.set_process_flags([*self._device.flags, *flags, *recipes.flags_of(self._recipe)])
        text = canonical_text(recipes.rewritten(program, self._recipe).module)
        return driver.compile_module(text, [])

    def _seconds_for_recipe(self) -> float | None:
        """What tuning chose must leave time to fall back."""
        return self._workshop.seconds_left / 2 if self.tuning and self._recipe else None

    def _give_up_recipe(self, program: Program, cause: str) -> None:
        names, self._recipe = ", ".join(self._recipe), ()
        program.notes.append(
            note(f"built with the defaults, since building with {names} failed: {cause}")
        )
        self.tuning = self.tuning and self.tuning.model_copy(update={"chosen": []})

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
