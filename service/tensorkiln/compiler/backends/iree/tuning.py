"""`optimize=tune`: add one optimisation at a time, and keep each that is quicker and as right."""

import time
from collections.abc import Sequence

from tensorkiln.compiler.backends.iree import recipes
from tensorkiln.compiler.backends.iree.builder import Builder, Setback
from tensorkiln.compiler.backends.iree.device import resolve
from tensorkiln.compiler.backends.iree.recipes import Recipe
from tensorkiln.compiler.backends.iree.trials import Parts, Trials
from tensorkiln.compiler.backends.iree.weights import key_of_program
from tensorkiln.compiler.program import Program
from tensorkiln.compiler.workshop import Workshop, key_of
from tensorkiln.cpu import host_config
from tensorkiln.runtime.requirements import runs_here
from tensorkiln.runtime.values import Array
from tensorkiln.schema.manifest import Requirements, Trial, Tuning
from tensorkiln.schema.target import Target

_WORTH_KEEPING = 0.95
_SHARE_OF_THE_TIME = 0.5
_LONGEST_RUN_SECONDS = 60


def tune(
    program: Program,
    requires: Requirements,
    builder: Builder,
    workshop: Workshop,
    inputs: Sequence[Array] | None,
) -> Tuning:
    """Where the target cannot run here, this machine's CPU is its nearest kin that can."""
    if requires.cpu_architecture is None:
        return Tuning(skipped="no machine of the target's kind is at hand to time it on")
    if inputs is None and any(None in each.shape for each in program.signature.flat_inputs):
        return Tuning(skipped="its inputs have open sizes; give `shapes` or `inputs`")
    host, given = Target(**host_config()), [key_of(str(a.shape), a.tobytes()) for a in inputs or ()]
    key = key_of("tuning", key_of_program(program), *builder.device.flags, str(host), *given)
    if known := workshop.shelf.find([key]).get(key):
        return Tuning.model_validate_json(known)

    kin = None if runs_here(requires) else host.mcpu or host.cpu_architecture
    try:
        # The default comes first, so that there is something to fall back on, whatever the time.
        started = time.monotonic()
        builder.build(program, ())
        spare = workshop.seconds_left - 2 * (time.monotonic() - started)
        if kin:
            builder = Builder(resolve(host, workshop.shelf), workshop.shelf)
        tuner = _Tuner(program, builder, inputs, spare * _SHARE_OF_THE_TIME)
    except Setback as setback:
        return Tuning(skipped=f"the default build could not be timed: {setback}")
    trials = tuner.try_each(requires.cpu_architecture)
    tuning = Tuning(
        chosen=list(tuner.best), timed_on=kin or "target", trials=trials, is_cut_short=tuner.is_late
    )
    if not tuning.is_cut_short:
        workshop.shelf.keep(key, tuning.model_dump_json().encode())
    return tuning


class _Tuner:
    """Raises `Setback` if the default build cannot be made or run."""

    def __init__(
        self, program: Program, builder: Builder, inputs: Sequence[Array] | None, seconds: float
    ) -> None:
        self._program, self._builder = program, builder
        self._deadline = time.monotonic() + seconds
        self.best: Recipe = ()
        self._holder: Parts = builder.build(program, self.best, seconds)
        self._trials = Trials(program, self._holder, inputs, self._within(_LONGEST_RUN_SECONDS))

    @property
    def is_late(self) -> bool:
        return self._within() <= 0

    def try_each(self, architecture: str) -> list[Trial]:
        return [self._try(name) for name in recipes.candidates(self._program, architecture)]

    def _try(self, name: str) -> Trial:
        recipe = (*self.best, name)
        try:
            challenger = self._builder.build(self._program, recipe, self._within())
            patience = self._within(10 + 20 * self._trials.default_seconds)
            ratio = self._trials.race(challenger, self._holder, patience)
        except Setback as setback:
            return Trial(name=name, outcome="failed", cause=str(setback))
        if ratio is None:
            return Trial(name=name, outcome="other_values")
        if is_quicker := ratio <= _WORTH_KEEPING:
            self.best, self._holder = recipe, challenger
        return Trial(name=name, outcome="kept" if is_quicker else "no_gain", ratio=round(ratio, 3))

    def _within(self, most: float = float("inf")) -> float:
        return min(most, self._deadline - time.monotonic())
