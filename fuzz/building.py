"""A generated program as the compiler's input, with no service or sandbox around it."""

import math
import tempfile
from collections.abc import Collection, Iterable
from pathlib import Path

from fuzz.values import Array
from tensorkiln.compiler import pipeline
from tensorkiln.compiler.backends.iree.device import resolve
from tensorkiln.compiler.backends.registry import backend_for
from tensorkiln.compiler.context import BuildContext
from tensorkiln.compiler.passes.shared import Pass, run_passes
from tensorkiln.compiler.program import Program
from tensorkiln.compiler.request import Request
from tensorkiln.compiler.source import Source
from tensorkiln.schema.build import BuildOptions, BuildSpec, SourceRef
from tensorkiln.schema.diagnostic import source_slot
from tensorkiln.schema.options import Options
from tensorkiln.schema.target_kinds import build_target
from tensorkiln.system.cpu import host_architecture
from tensorkiln.tags.catalogue import BUILT_IN

_ONNXRUNTIME_LACKS = ("bfloat16", "complex64", "complex128")


class MemoryCache(dict[str, bytes]):
    def find(self, keys: Collection[str]) -> dict[str, bytes]:
        return {key: self[key] for key in keys if key in self}

    def keep(self, key: str, content: bytes) -> None:
        self[key] = content


class Compiler:
    """For a built-in tag, or `TAG+BACKEND`. It probes the target at once, so no fork has to."""

    def __init__(self, tag: str) -> None:
        self.tag = tag
        source = SourceRef(sha256="0" * 64, format="stablehlo")
        name, _, backend = tag.partition("+")
        options = Options(emit="module", backend=backend or None)
        self._spec = BuildSpec.of([source], build_target(BUILT_IN[name]), options, {})
        self._context = BuildContext(MemoryCache(), deadline=math.inf)
        [target] = self._spec.targets
        backend_for(target, self._context)
        self.runs_here = target.kind == "vulkan" or target.cpu_architecture == host_architecture()
        is_iree = target.backend == "iree"
        self._has_f64 = not (is_iree and resolve(target, self._context.cache).without_f64)
        self._lacks = _ONNXRUNTIME_LACKS if target.backend == "onnxruntime" else ()

    def takes(self, inputs_and_outputs: Iterable[Array], has_f64: bool) -> bool:
        """False for the types that the manual says it refuses."""
        if any(array.dtype.name in self._lacks for array in inputs_and_outputs):
            return False
        return self._has_f64 or not has_f64

    def build(self, text: str, folder: Path) -> Path:
        (folder / source_slot(0)).write_text(text, "utf-8")
        result = pipeline.build(self._spec, folder, self._context, lambda _: None)
        return folder / result.files[0].name


def read(text: str, passes: Iterable[Pass]) -> Program:
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        print(text, file=file, flush=True)
        source = Source(source_slot(0), Path(file.name))
        program = pipeline.FRONT_ENDS["stablehlo"](Request([source], BuildOptions()))
        run_passes(program, passes)
    return program
