"""Compare the back ends with the reference on generated programs."""

import argparse
import fnmatch
import math
import multiprocessing
import random
import resource
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from itertools import count, islice
from pathlib import Path

from fuzz.building import Compiler
from fuzz.generator import RULE_NAMES
from fuzz.open_sizes import OpenRunner
from fuzz.report import PASSED, Outcome, summary
from fuzz.runner import Runner
from tensorkiln.worker.sandbox.child import warm_up

_TARGETS = ["x86-64/v3", "x86-64/v3+onnxruntime", "xla/x86-64-avx2"]
# Some faults show only in a program by itself, so every third compile is of one.
_ALONE_EVERY = 3


def main() -> int:
    """The status is 1 if any program was wrong, crashed or refused."""
    options = _options()
    print(f"seeds from {options.seed}", flush=True)
    warm_up()
    targets = _TARGETS[:2] if options.open_sizes else _TARGETS  # XLA takes none
    compilers = [Compiler(tag) for tag in options.target or targets]
    minutes = options.minutes or (math.inf if options.count else 1)
    work = partial(_job, options, compilers, time.monotonic() + 60 * minutes)
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("fork")) as jobs:
        outcomes = [outcome for found in jobs.map(work, range(options.jobs)) for outcome in found]
    print(*summary(outcomes), sep="\n")
    print(f"{sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]):.0f} s of CPU time")
    return int(any(outcome.verdict not in PASSED for outcome in outcomes))


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/fuzz", description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=random.randrange(10**9), help="the first program's; random")
    add("--minutes", type=float, help="stop after this long; 1 unless --count is given")
    add("--count", type=_positive, help="stop after this many programs")
    add("--target", action="append", metavar="TAG[+BACKEND]", help=", ".join(_TARGETS))
    add("--open-sizes", action="store_true", help="leave sizes open, and run at several")
    add("--rule", type=_pattern, action="append", default=[], help="mostly these; such as *sort")
    add("--batch", type=_positive, default=8, help="the most programs in one compile; 8")
    add("--jobs", type=_positive, default=1, help="processes; 1")
    add("--out", type=Path, default=Path("fuzz-findings"), help="the folder for shrunk failures")
    return parser.parse_args()


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def _pattern(text: str) -> str:
    if not fnmatch.filter(RULE_NAMES, text):
        raise argparse.ArgumentTypeError(f"it matches none of {', '.join(RULE_NAMES)}")
    return text


def _job(
    options: argparse.Namespace, compilers: Sequence[Compiler], deadline: float, job: int
) -> list[Outcome]:
    outcomes: list[Outcome] = []
    runner = (OpenRunner if options.open_sizes else Runner)(compilers, options.out, options.rule)
    with closing(runner):
        for seeds in islice(_batches(options), job, None, options.jobs):
            if time.monotonic() > deadline:
                break
            outcomes += runner.run(seeds)
    return outcomes


def _batches(options: argparse.Namespace) -> Iterator[list[int]]:
    seeds = islice(count(options.seed), options.count)
    for number in count(1):
        if not (batch := list(islice(seeds, options.batch if number % _ALONE_EVERY else 1))):
            return
        yield batch


if __name__ == "__main__":
    sys.exit(main())
