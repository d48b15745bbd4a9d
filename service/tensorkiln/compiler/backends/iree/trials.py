"""Running modules for tuning. Each run is in a fork, since a candidate may crash or hang."""

import pickle
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import TypeVar

import numpy as np

from tensorkiln.compiler.backends.iree.builder import Setback
from tensorkiln.compiler.forks import in_fork
from tensorkiln.compiler.program import Program
from tensorkiln.compiler.verify import comparison, seeded
from tensorkiln.runtime.iree_module import Module
from tensorkiln.runtime.values import Array

T = TypeVar("T")
Parts = Sequence[memoryview]

_ROUNDS = 15
_ROUND_SECONDS = 0.02
# A race that has run this long is cut short, once it has had a few rounds.
_RACE_SECONDS, _LEAST_ROUNDS = 2, 3


@dataclass(frozen=True)
class _Reference:
    inputs: Sequence[Array]
    outputs: Sequence[Array]


class Trials:
    """Holds candidates to the values that the default build gives."""

    def __init__(
        self, program: Program, default: Parts, inputs: Sequence[Array] | None, seconds: float
    ) -> None:
        self._program, self._tolerance = program, comparison.tolerance_of(program.module)
        started = time.monotonic()
        self._reference = _apart(lambda: self._run_default(default, inputs), seconds)
        self.default_seconds = time.monotonic() - started
        if comparison.finite_share(self._reference.outputs) < 0.5:
            raise Setback("most of its values are NaN or infinite, and would hide a difference")

    def race(self, challenger: Parts, holder: Parts, seconds: float) -> float | None:
        """The challenger's time over the holder's; None if its values are not the default's."""
        return _apart(lambda: self._race(challenger, holder), seconds)

    def _run_default(self, default: Parts, inputs: Sequence[Array] | None) -> _Reference:
        run = self._load(default)
        if inputs is None:
            return _Reference(*seeded.best_draw(self._program, run))
        return _Reference(inputs, run(inputs))

    def _race(self, challenger: Parts, holder: Parts) -> float | None:
        inputs, modules = self._reference.inputs, (self._load(challenger), self._load(holder))
        for got, want in zip(modules[0](inputs), self._reference.outputs, strict=True):
            if comparison.compare(got, want, self._tolerance).mismatch:
                return None
        calls = [module.bound_to(inputs) for module in modules]
        ratios: list[float] = []
        end = time.monotonic() + _RACE_SECONDS
        # Taking turns, so that other work on this machine slows both alike.
        while len(ratios) < (_ROUNDS if time.monotonic() < end else _LEAST_ROUNDS):
            ratios.append(_quickest(calls[0]) / _quickest(calls[1]))
        return median(ratios)

    def _load(self, parts: Parts) -> Module:
        return Module(b"".join(parts), "local-task", self._program.signature.flat_outputs)


def _quickest(call: Callable[[], object]) -> float:
    times = [time.perf_counter()]
    while times[-1] - times[0] < _ROUND_SECONDS:
        call()
        times.append(time.perf_counter())
    return float(np.diff(times).min())


def _apart(work: Callable[[], T], seconds: float) -> T:
    with np.errstate(all="ignore"):
        forked = in_fork(lambda: pickle.dumps(work()), seconds)
    if forked.value is None:
        raise Setback(forked.cause)
    value: T = pickle.loads(forked.value)
    return value
