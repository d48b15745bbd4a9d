"""A build for a composite target: one child plans it, then each stage is a build of its own."""

import hashlib
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from tensorkiln.schema.build import BuildOptions, BuildResult, BuildSpec, BuiltFile, SourceRef
from tensorkiln.schema.composite import COMPOSITE, Composite
from tensorkiln.schema.diagnostic import Diagnostic, source_slot
from tensorkiln.schema.manifest import Stage
from tensorkiln.schema.plan import DraftStage
from tensorkiln.schema.problem import Fault
from tensorkiln.worker.sandbox.launcher import open_result

Build = Callable[[BuildSpec, Path], BuildResult]
"""Builds the files in a folder, and leaves the result's files beside them."""


def build_in_stages(spec: BuildSpec, folder: Path, build: Build, build_stage: Build) -> BuildResult:
    """Just `build`, for any other target. `build_stage` may answer from a cache."""
    planned = build(spec, folder)
    if spec.target.kind != COMPOSITE:
        return planned
    composite, started = Composite.of(spec.target), time.perf_counter()
    files, stages, notes = [], [], list(planned.notes)
    is_equivalent = bool(planned.drafts)
    for index, draft in enumerate(planned.drafts):
        device = composite.devices[draft.device]
        with tempfile.TemporaryDirectory(dir=folder) as name:
            own = Path(name)
            source = SourceRef(
                sha256=_copy(folder, draft.file, own / source_slot(0)), format="stablehlo"
            )
            target = composite.targets[draft.device]
            options = BuildOptions(optimize=spec.options.optimize)
            part = BuildSpec(sources=[source], target=target, product=spec.product, options=options)
            try:
                result = build_stage(part, own)
            except Fault as error:
                raise _traced_back(error, draft, device.name) from None
            is_equivalent &= result.is_equivalent
            [built] = result.files
            file = f"stage-{index}-{device.name}{Path(built.name).suffix}"
            _copy(own, built.name, folder / file)
        files.append(built.model_copy(update={"name": file}))
        notes += [
            n for n in (_moved(n, draft, device.name) for n in result.notes) if n not in notes
        ]
        stages += [_placed(stage, file, draft, composite) for stage in result.stages]
    return planned.model_copy(
        update={
            "files": [_joined_listing(files, folder)] if spec.product != "module" else files,
            "stages": stages,
            "notes": notes,
            "drafts": [],
            "is_equivalent": is_equivalent,
            "seconds": planned.seconds | {"codegen": round(time.perf_counter() - started, 4)},
        }
    )


def _copy(folder: Path, name: str, to: Path) -> str:
    """Copy a file that a child wrote, and return its digest."""
    to.unlink(missing_ok=True)
    with open_result(folder, name) as file, to.open("xb") as copy:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
        file.seek(0)
        shutil.copyfileobj(file, copy)
    return digest


def _placed(stage: Stage, file: str, draft: DraftStage, composite: Composite) -> Stage:
    device = composite.devices[draft.device]
    on_calling_thread = {"driver": "local-sync"} if device.threads == 1 else {}
    return stage.model_copy(
        update={
            "device": device.name,
            "file": file,
            "inputs": draft.inputs,
            "outputs": draft.outputs,
            "operations": draft.operations,
            "requires": stage.requires.model_copy(update=on_calling_thread),
        }
    )


def _joined_listing(files: list[BuiltFile], folder: Path) -> BuiltFile:
    """The stages' texts in one file. MLIR's tools take `// -----` to part modules."""
    path = folder / f"main{Path(files[0].name).suffix}"
    heading = "// -----\n// {}\n" if path.suffix == ".mlir" else "/* {} */\n"
    listing = b"".join(
        heading.format(f.name).encode() + (folder / f.name).read_bytes() for f in files
    )
    path.unlink(missing_ok=True)
    path.write_bytes(listing)
    return BuiltFile(name=path.name, sha256=hashlib.sha256(listing).hexdigest(), size=len(listing))


def _moved(diagnostic: Diagnostic, draft: DraftStage, device: str) -> Diagnostic:
    """A stage's diagnostic, in terms of the uploaded text."""
    file, line, column = draft.origins.get(diagnostic.line or 0, (None, None, None))
    message = f"on device {device}: {diagnostic.message}"
    place = {"file": file, "line": line, "column": column, "excerpt": None}
    return diagnostic.model_copy(update=place | {"message": message})


def _traced_back(error: Fault, draft: DraftStage, device: str) -> Fault:
    problem = error.problem
    diagnostics = [_moved(diagnostic, draft, device) for diagnostic in problem.diagnostics]
    detail = f"on device {device}: {problem.detail}"
    return Fault(problem.model_copy(update={"diagnostics": diagnostics, "detail": detail}))
