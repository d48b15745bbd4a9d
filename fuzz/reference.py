"""Drawing programs and evaluating them, in a process apart.

Both start XLA's client, and a process that has one cannot be forked for a build.
"""

import multiprocessing
import os
import signal
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from functools import partial
from typing import TypeVar

from fuzz.building import read
from fuzz.case import Case
from fuzz.generator import generate
from tensorkiln.compiler import mlir
from tensorkiln.compiler.passes.shared import shared_passes
from tensorkiln.compiler.verify.evaluator import Evaluator
from tensorkiln.system.parent_death import die_with_parent

T = TypeVar("T")

_SECONDS = 120


class NoReference(Exception):
    """The generator, a shared pass or the evaluator failed."""


class Reference:
    def __init__(self) -> None:
        self._process = _started()

    def case(self, seed: int, focus: Sequence[str] = ()) -> Case:
        return self.computed(partial(_case, focus), seed)

    def computed(self, draw: Callable[[int], T], seed: int) -> T:
        try:
            return self._process.submit(_guarded, draw, seed).result()
        except BrokenProcessPool:
            self._process = _started()
            raise NoReference("its process crashed or ran out of time") from None

    def close(self) -> None:
        self._process.shutdown()


def _started() -> ProcessPoolExecutor:
    context = multiprocessing.get_context("fork")
    return ProcessPoolExecutor(1, context, die_with_parent, (os.getpid(), signal.SIGKILL))


def _guarded(draw: Callable[[int], T], seed: int) -> T:
    signal.alarm(_SECONDS)
    try:
        return draw(seed)
    except Exception as error:
        raise NoReference(f"{type(error).__name__}: {error}") from None
    finally:
        signal.alarm(0)


def _case(focus: Sequence[str], seed: int) -> Case:
    program = generate(seed, focus)
    values = [value for step in program.steps for value in step.results]
    with mlir.session():
        evaluator = Evaluator(read(replace(program, outputs=values).text, shared_passes({})))
        arrays = evaluator.run(list(program.inputs.values()))
    return Case(program, dict(zip(values, arrays, strict=True)))
