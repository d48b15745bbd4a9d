"""Building a module from pieces, so that a project's later builds can do without some of the work.

A shelf that is full and one that is empty give the same bytes.
"""

from tensorkiln.compiler.backends.iree import driver, kernels, recipes, template
from tensorkiln.compiler.backends.iree.device import Device
from tensorkiln.compiler.backends.iree.recipes import Recipe
from tensorkiln.compiler.backends.iree.weights import lift_weights
from tensorkiln.compiler.forks import in_fork
from tensorkiln.compiler.program import Program
from tensorkiln.compiler.workshop import Shelf, key_of

_FLAGS = [
    # What follows from constants alone is then computed as the module loads.
    "--iree-opt-const-eval=false",
    # A zip's checksums would cover the weights.
    "--iree-vm-emit-polyglot-zip=false",
]


class Setback(Exception):
    """The module was not built in this way. It may be in another."""


class Builder:
    def __init__(self, device: Device, shelf: Shelf) -> None:
        self.device, self._shelf = device, shelf
        self.has_compiled = False

    def build(
        self, program: Program, recipe: Recipe, seconds: float | None = None
    ) -> list[memoryview]:
        """The parts of a `.vmfb`, in order."""
        weightless = lift_weights(recipes.rewritten(program, recipe))
        own = [*_FLAGS, *kernels.FLAGS] if self.device.name == "cpu" else _FLAGS
        flags = [*self.device.flags, *own, *recipes.flags_of(recipe)]
        key = key_of("template", weightless.text, *flags)
        if (holed := self._shelf.find([key]).get(key)) is None:
            self.has_compiled = True
            forked = in_fork(lambda: self._compile(weightless.text, flags), seconds)
            if (holed := forked.value) is None:
                raise Setback(forked.cause)
            self._shelf.keep(key, holed)
        return list(template.fill_holes(holed, weightless.weights))

    def _compile(self, text: str, flags: list[str]) -> bytes:
        driver.set_process_flags(flags)
        session = driver.Session()
        with session.context:
            session.lower_to_flow(module := session.parse(text))
            sizes = template.place_marks(module)
            session.run(module, "flow", "executable-sources", each_pass=False)
            if self.device.name == "cpu":
                kernels.Kernels(session, self._shelf, flags).compile_within(module)
            else:
                session.run(module, "executable-sources", "hal")
            session.run(module, "hal", "end", each_pass=False)
            return template.cut_holes(session.bytecode_of(module), sizes)
