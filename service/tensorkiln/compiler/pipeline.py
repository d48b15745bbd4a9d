"""One build, from its sources to its files."""

import hashlib
import pkgutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from tensorkiln.compiler import frontends, mlir
from tensorkiln.compiler.backends.interface import Backend
from tensorkiln.compiler.backends.iree.backend import IreeBackend
from tensorkiln.compiler.backends.xla.backend import XlaBackend
from tensorkiln.compiler.composite.planner import plan_stages
from tensorkiln.compiler.passes.shared import back_end_passes, run_passes, shared_passes
from tensorkiln.compiler.program import Program
from tensorkiln.compiler.request import Request
from tensorkiln.compiler.shapes import suggesting_shapes
from tensorkiln.compiler.source import Source, note
from tensorkiln.compiler.static import emit_static
from tensorkiln.compiler.verify.uploaded import read_inputs
from tensorkiln.compiler.verify.verifier import Verifier
from tensorkiln.compiler.workshop import Workshop
from tensorkiln.schema.build import BuildResult, BuildSpec, BuiltFile
from tensorkiln.schema.composite import COMPOSITE, Composite
from tensorkiln.schema.diagnostic import Diagnostic, source_slot
from tensorkiln.schema.manifest import Stage
from tensorkiln.schema.problem import Fault
from tensorkiln.schema.target import Target
from tensorkiln.toolchain import installed_compilers

FRONT_ENDS: dict[str, Callable[[Request], Program]] = {
    package.name: import_module(f"{frontends.__name__}.{package.name}.reader").read
    for package in pkgutil.iter_modules(frontends.__path__)
}
BACK_ENDS: dict[str, Callable[[Target, Workshop], Backend]] = {
    "iree": IreeBackend,
    "xla": XlaBackend,
}


def build(
    spec: BuildSpec, folder: Path, workshop: Workshop, on_stage: Callable[[str], None]
) -> BuildResult:
    """Compile the sources in `folder`, named by their slots, and write the result beside them."""
    sources = [Source(source_slot(i), folder / source_slot(i)) for i in range(len(spec.sources))]
    attached = {name: folder / name for name in spec.attachments}
    request = Request(sources, spec.options, keeps_pins=spec.target.kind == COMPOSITE, **attached)
    try:
        with mlir.session():
            run = _plan if spec.target.kind == COMPOSITE else _build
            return run(spec, request, folder, workshop, _Stopwatch(on_stage))
    except Fault as error:
        shown = [_with_excerpt(d, sources) for d in error.problem.diagnostics]
        raise Fault(error.problem.model_copy(update={"diagnostics": shown})) from None


class _Stopwatch:
    def __init__(self, on_stage: Callable[[str], None]) -> None:
        self._on_stage = on_stage
        self.seconds: dict[str, float] = {}

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        self._on_stage(name)
        started = time.perf_counter()
        yield
        self.seconds[name] = round(time.perf_counter() - started, 4)


def _build(
    spec: BuildSpec, request: Request, folder: Path, workshop: Workshop, watch: _Stopwatch
) -> BuildResult:
    with watch.stage("target"):
        backend = BACK_ENDS[spec.target.backend](spec.target, workshop)
    with watch.stage("parse"):
        program = FRONT_ENDS[spec.sources[0].format](request)
    with watch.stage("lower"):
        run_passes(program, shared_passes(spec.options.shapes))
        tensors = program.signature.flat_inputs
        inputs = read_inputs(request.inputs, tensors) if request.inputs else None
        verifier = Verifier(program, backend, inputs) if spec.options.verify else None
        if spec.product != "stablehlo":
            with suggesting_shapes(program.signature):
                run_passes(program, back_end_passes(spec.target.backend, backend.legalise))
    if spec.options.optimize == "fast":
        backend.hurry()
    elif spec.options.optimize == "tune":
        with watch.stage("tune"):
            backend.tune(program, inputs)
    with watch.stage("codegen"), suggesting_shapes(program.signature):
        file = _emit(spec, program, backend, folder)
    if backend.tuning:
        program.notes += map(note, backend.tuning.caveats)
    verification = None
    if verifier:
        with watch.stage("verify"):
            verification = verifier.check(program, folder / file.name)
    stage = Stage(
        device=backend.device,
        backend=spec.target.backend,
        file=file.name,
        sha256=file.sha256,
        size=file.size,
        requires=backend.requirements,
        tuning=backend.tuning,
    )
    return BuildResult(
        files=[file],
        signature=program.signature,
        compiler=installed_compilers(),
        stages=[stage] if spec.product == "module" else [],
        notes=program.notes,
        verification=verification,
        is_equivalent=backend.is_equivalent,
        seconds=watch.seconds,
    )


def _plan(
    spec: BuildSpec, request: Request, folder: Path, workshop: Workshop, watch: _Stopwatch
) -> BuildResult:
    """The first step of a composite build. The worker has each stage built after it."""
    composite = Composite.of(spec.target)
    with watch.stage("target"):
        for target in composite.targets:
            BACK_ENDS[target.backend](target, workshop)  # even one that will get no stage
    with watch.stage("parse"):
        program = FRONT_ENDS[spec.sources[0].format](request)
    with watch.stage("plan"):
        run_passes(program, shared_passes(spec.options.shapes))
        plan, drafts = plan_stages(program, composite, folder)
    return BuildResult(
        files=[],
        signature=program.signature,
        compiler=installed_compilers(),
        notes=program.notes,
        plan=plan,
        drafts=drafts,
        seconds=watch.seconds,
    )


def _emit(spec: BuildSpec, program: Program, backend: Backend, folder: Path) -> BuiltFile:
    if spec.product == "stablehlo":
        out = folder / "main.mlir"
        out.write_text(mlir.canonical_text(program.module), "utf-8")
    elif spec.product == "static":
        out = folder / "main.zip"
        emit_static(program, backend, spec.options.symbol or "model", out)
    elif spec.product == "asm":
        out = folder / "main.s"
        backend.emit_assembly(program, out)
    else:
        out = folder / f"main{backend.extension}"
        backend.emit_module(program, out)
    with out.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return BuiltFile(name=out.name, sha256=digest, size=out.stat().st_size)


def _with_excerpt(diagnostic: Diagnostic, sources: Sequence[Source]) -> Diagnostic:
    source = next((source for source in sources if source.name == diagnostic.file), None)
    if source is None or diagnostic.line is None:
        return diagnostic
    excerpt = source.excerpt(diagnostic.line, diagnostic.column or 1)
    return diagnostic.model_copy(update={"excerpt": excerpt})
