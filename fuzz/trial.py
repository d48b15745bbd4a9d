"""Building a case and running it, in a fork, since either may crash or hang."""

import os
import pickle
import re
import signal
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Literal

from fuzz.building import Compiler
from fuzz.case import Case, difference
from fuzz.values import Array, Value
from tensorkiln import load
from tensorkiln.compiler.forks import Forked, in_fork
from tensorkiln.errors import ExecutionError
from tensorkiln.schema.problem import Fault

_SECONDS = 180
_RUNNING = "the artifact is running"


@dataclass(frozen=True)
class Failure:
    verdict: Literal["wrong", "crashed", "refused"]
    detail: str
    outputs: frozenset[Value] = frozenset()
    """Those that are wrong."""

    @property
    def symptom(self) -> str:
        """What stays the same as the program shrinks: the detail without types or numbers."""
        if self.verdict == "wrong":
            return "other values"
        return re.sub(r"(tensor|vector|memref)<\S*>|\d+", "_", self.detail)[:160]


@dataclass(frozen=True)
class Run:
    inputs: Sequence[Array]
    expected: Sequence[Array]


def try_case(compiler: Compiler, case: Case) -> Failure | None:
    """It runs twice, since a call may spoil a constant or reuse what the last one left."""
    run = Run(case.inputs, case.expected)
    return try_runs(compiler, case.program.text, [run, run], case.program.outputs)


def try_runs(
    compiler: Compiler, text: str, runs: Sequence[Run], outputs: Sequence[Value] = ()
) -> Failure | None:
    """One artifact serves all the runs. With `outputs`, a failure says which are wrong."""
    with tempfile.TemporaryDirectory() as folder:
        forked = in_fork(
            lambda: pickle.dumps(_try(compiler, text, runs, outputs, Path(folder))), _SECONDS
        )
    if forked.value is None:
        return Failure("crashed", _how_it_crashed(forked))
    failure: Failure | None = pickle.loads(forked.value)
    return failure


def _try(
    compiler: Compiler, text: str, runs: Sequence[Run], outputs: Sequence[Value], folder: Path
) -> Failure | None:
    os.dup2(2, 1)
    try:
        artifact = compiler.build(text, folder)
    except Fault as fault:
        problem = fault.problem
        cause = problem.diagnostics[0].message if problem.diagnostics else problem.detail
        return Failure("refused" if problem.status == 422 else "crashed", cause)
    if not compiler.runs_here:
        return None
    print(_RUNNING, flush=True)
    program = load(artifact)
    for run in runs:
        try:
            pairs = zip(program.call_flat(*run.inputs), run.expected, strict=True)
        except ExecutionError as error:
            return Failure("crashed", f"running: {str(error).splitlines()[0]}")
        found = [difference(got, want) for got, want in pairs]
        if details := list(filter(None, found)):
            return Failure("wrong", details[0], frozenset(compress(outputs, found)))
    return None


def _how_it_crashed(forked: Forked) -> str:
    stage = "running" if _RUNNING in forked.said else "building"
    cause = forked.cause
    if forked.status == -signal.SIGABRT:
        cause += "".join(re.findall(r"(?:Assertion|Check failed|LLVM ERROR)(.*)", forked.said)[-1:])
    return f"{stage}: {cause}"
