"""Building a module from a cached template and cached kernels, as far as the project has them.

A cache that is full and one that is empty give the same bytes.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from tensorkiln.compiler.backends.iree import driver, kernels, recipes, template
from tensorkiln.compiler.backends.iree.device import Device
from tensorkiln.compiler.backends.iree.recipes import Recipe
from tensorkiln.compiler.backends.iree.weights import lift_weights
from tensorkiln.compiler.context import BuildCache, key_of
from tensorkiln.compiler.forks import result_in_fork
from tensorkiln.compiler.program import Program
from tensorkiln.compiler.source import Position

_FLAGS = [
    # What follows from constants alone is then computed as the module loads.
    "--iree-opt-const-eval=false",
    # A zip's checksums would cover the weights.
    "--iree-vm-emit-polyglot-zip=false",
]
# Or the module would hold a second, rearranged copy of the weights from the time that it loads.
_EXTERNAL_FLAGS = ["--iree-opt-const-expr-hoisting=false"]


@dataclass(frozen=True)
class Built:
    parts: Sequence[memoryview]
    """Of the `.vmfb`, in order."""
    external: Mapping[str, memoryview] = field(default_factory=dict)
    kernels: Mapping[str, Sequence[Position]] = field(default_factory=dict)


class Builder:
    def __init__(self, device: Device, cache: BuildCache) -> None:
        self.device, self._cache = device, cache
        self.has_compiled = False
        self.has_external_weights = False

    def build(self, program: Program, recipe: Recipe, seconds: float | None = None) -> Built:
        """Raises `ForkFailed` if it cannot be built so."""
        weightless = lift_weights(recipes.rewritten(program, recipe), self.has_external_weights)
        own = [*_FLAGS, *kernels.FLAGS] if self.device.name == "cpu" else _FLAGS
        flags = [*self.device.flags, *own, *recipes.flags_of(recipe)]
        flags += _EXTERNAL_FLAGS if self.has_external_weights else []
        key = key_of("template", weightless.text, *flags)
        if (kept := self._cache.find([key]).get(key)) is None:
            self.has_compiled = True
            kept = result_in_fork(lambda: self._compile(weightless.text, flags), seconds)
            self._cache.keep(key, kept)
        head, _, holed = kept.partition(b"\n")
        by_line = weightless.places_by_line()
        places = {
            name: [by_line[line] for line in lines if line in by_line]
            for name, lines in json.loads(head).items()
        }
        parts = list(template.fill_holes(holed, weightless.weights))
        return Built(parts, weightless.external, places)

    def _compile(self, text: str, flags: list[str]) -> bytes:
        """A line of JSON with the lines that each kernel comes from, and then the template."""
        driver.set_process_flags(flags)
        session = driver.Session()
        with session.context:
            session.lower_to_flow(module := session.parse(text), self.device)
            sizes = template.place_marks(module)
            session.schedule(module, self.device, each_pass=False)
            lines = dict[str, list[int]]()
            if self.device.name == "cpu":
                lines = kernels.Kernels(session, self._cache, flags).compile_within(module)
            else:
                session.translate(module, self.device)
                session.run(module, "executable-targets", "hal")
            session.run(module, "hal", "end", each_pass=False)
            holed = session.bytecode_of(module, lambda whole: template.cut_holes(whole, sizes))
        return b"\n".join([json.dumps(lines).encode(), holed])
