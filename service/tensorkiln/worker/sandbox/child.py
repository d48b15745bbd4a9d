"""The forked process that runs one build."""

import math
import os
import resource
import signal
import tempfile
import time
from functools import cache
from pathlib import Path

from pydantic import BaseModel

from tensorkiln.compiler import mlir
from tensorkiln.compiler.pipeline import build
from tensorkiln.compiler.workshop import Workshop
from tensorkiln.schema.model import Input, Record
from tensorkiln.schema.problem import Fault
from tensorkiln.toolchain import installed_compilers
from tensorkiln.worker.sandbox.confinement import Confinement, shortfall
from tensorkiln.worker.sandbox.exchange import ORDER_FILE, OUTCOME_FILE, Limits, Order, Outcome
from tensorkiln.worker.sandbox.shelf import FolderShelf


def warm_up() -> None:
    """Do once, before any fork, what every build would repeat."""
    mlir.context()
    installed_compilers()
    models: list[type[BaseModel]] = [Input, Record]
    for model in models:  # each is otherwise built on its first use
        model.model_rebuild()
        models += model.__subclasses__()
    _confinement()


def run(stages: int) -> None:
    """Build the order in the current folder, writing each stage's name to the pipe `stages`."""
    folder = Path.cwd()
    order = Order.model_validate_json((folder / ORDER_FILE).read_bytes())
    os.environ["HOME"] = os.environ["TMPDIR"] = tempfile.tempdir = str(folder)
    _set_limits(order.limits)
    if confinement := _confinement():
        confinement.enter(folder)

    def announce(stage: str) -> None:
        os.write(stages, f"{stage}\n".encode())

    deadline = time.monotonic() + order.limits.seconds - order.limits.seconds_spent
    workshop = Workshop(FolderShelf(folder, stages, answers=0), deadline)
    try:
        outcome = Outcome(result=build(order.spec, folder, workshop, announce))
    except Fault as error:
        outcome = Outcome(problem=error.problem)
    (folder / OUTCOME_FILE).write_text(outcome.model_dump_json(), "utf-8")


@cache
def _confinement() -> Confinement | None:
    """Whether to go on without it was decided by the command that started this sandbox."""
    return None if shortfall() else Confinement()


def _set_limits(limits: Limits) -> None:
    # The worker enforces the time limit. This one holds even while the worker is stalled.
    cpu_seconds = math.ceil(limits.seconds * (os.cpu_count() or 1)) + 1
    for kind, most in (
        (resource.RLIMIT_CORE, 0),
        (resource.RLIMIT_DATA, limits.memory_bytes),
        (resource.RLIMIT_FSIZE, limits.output_bytes),
        (resource.RLIMIT_CPU, cpu_seconds),
    ):
        inherited = resource.getrlimit(kind)[1]
        lowest = most if inherited == resource.RLIM_INFINITY else min(most, inherited)
        resource.setrlimit(kind, (lowest, lowest))
    os.nice(limits.niceness)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # Python ignores it, and a cut file could pass
