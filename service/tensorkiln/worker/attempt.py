"""One attempt at a build: fetch its sources, compile them in the sandbox, store the result."""

import hashlib
import logging
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, TypeVar, TypeVarTuple

from tensorkiln.jobs.builds import Builds, Claim
from tensorkiln.jobs.keys import local_builders
from tensorkiln.schema.build import BuildResult, BuildSpec
from tensorkiln.schema.problem import Fault, Problem, fault
from tensorkiln.settings import Settings
from tensorkiln.store.blobs import BlobLost
from tensorkiln.store.outage import cause_of, outage_fault
from tensorkiln.store.storage import Storage
from tensorkiln.worker.pieces import Pieces
from tensorkiln.worker.sandbox.exchange import Limits, Order
from tensorkiln.worker.sandbox.launcher import Child, Interrupted, Sandbox, open_result
from tensorkiln.worker.stage_cache import StageCache
from tensorkiln.worker.staging import build_in_stages

log = logging.getLogger(__name__)
T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

# Past this, the trouble may be this machine's alone, and the build goes back to the queue.
_PATIENCE_SECONDS = 60
_FULL_DISK_PAUSE_SECONDS = 5
# So that compiles hold up neither heartbeats nor an API on the same machine.
_NICENESS = 10


class Attempt:
    def __init__(
        self, claim: Claim, settings: Settings, storage: Storage, builds: Builds, sandbox: Sandbox
    ) -> None:
        self._claim, self._settings, self._sandbox = claim, settings, sandbox
        self._storage, self._blobs, self._builds = storage, storage.blobs, builds
        self._abandoned = threading.Event()
        self._child: Child | None = None
        self._seconds_spent = 0.0
        self._ids = {"build": claim.hold.build_id, "job": claim.job_id, "project": claim.project}

    def abandon(self) -> None:
        """May be called from any thread, at any time."""
        self._abandoned.set()
        if child := self._child:
            child.kill()

    def run(self, workspace: Path) -> None:
        """An outage that outlasts our patience is raised, and leaves the build unfinished."""
        claim = self._claim
        log.info("build started", extra=self._ids | {"attempt": claim.hold.attempt})
        try:
            with tempfile.TemporaryDirectory(dir=workspace) as name:
                folder = Path(name)
                self._patiently(self._fetch, claim.spec.files(), folder)
                result = build_in_stages(claim.spec, folder, self._compile, self._compile_stage)
                self._patiently(self._store, result, folder)
            self._patiently(self._builds.succeed, claim, result, local_builders())
            log.info("build succeeded", extra=self._ids)
        except Interrupted:
            log.info("build interrupted", extra=self._ids)
            self._builds.requeue(claim.hold, count_attempt=not self._abandoned.is_set())
        except Fault as error:
            if error.problem.code == "insufficient_storage" and self._is_full(workspace):
                log.warning("the disk is full; leaving the build for later", extra=self._ids)
                self._abandoned.wait(_FULL_DISK_PAUSE_SECONDS)
            else:
                self._fail(error.problem)
        except Exception as error:
            if outage_fault(error):
                raise
            log.exception("the worker failed", extra=self._ids)
            self._fail(fault("internal_error", "the worker failed; its log has the cause").problem)

    def _is_full(self, workspace: Path) -> bool:
        """Even without this build's files. Otherwise it filled the disk itself, and would again."""
        return shutil.disk_usage(workspace).free <= self._settings.min_free_bytes

    def _fail(self, problem: Problem) -> None:
        hold = self._claim.hold
        self._patiently(self._builds.fail, hold.build_id, problem, hold.is_current)
        log.info("build failed", extra=self._ids | {"code": problem.code})

    def _patiently(self, step: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """Repeat a step through an outage, so that work already done is not thrown away."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                return step(*arguments)
            except Exception as error:
                if not outage_fault(error) or time.monotonic() > deadline:
                    raise
                log.warning("waiting out: %s", cause_of(error), extra=self._ids)
                if self._abandoned.wait(1):
                    raise

    def _fetch(self, digests: dict[str, str], folder: Path) -> None:
        for name, sha256 in digests.items():
            with (folder / name).open("wb") as file:
                try:
                    self._blobs.fetch(sha256, file)
                except BlobLost:
                    raise fault(
                        "source_lost", "the stored source was lost; send it again"
                    ) from None

    def _compile(self, spec: BuildSpec, folder: Path) -> BuildResult:
        limits = Limits(
            seconds=self._settings.compile_timeout,
            seconds_spent=self._seconds_spent,
            memory_bytes=self._settings.compile_memory_bytes,
            output_bytes=self._settings.compile_output_bytes,
            niceness=_NICENESS,
        )
        self._child = child = self._sandbox.spawn(Order(spec=spec, limits=limits), folder)
        if self._abandoned.is_set():
            child.kill()
        started = time.monotonic()
        pieces = Pieces(self._storage, self._claim.project, spec)
        result = child.wait(self._report, partial(_lent, pieces))
        self._seconds_spent += time.monotonic() - started
        with _unless_away():
            pieces.store(folder, result)
        return result

    def _compile_stage(self, spec: BuildSpec, folder: Path) -> BuildResult:
        stages = StageCache(self._storage, self._claim.project)
        if result := self._patiently(stages.fetch, spec, folder):
            self._report("log", "stage cached\n")
            return result
        result = self._compile(spec, folder)
        self._patiently(self._store, result, folder)
        self._patiently(stages.add, spec, result)
        return result

    def _report(self, kind: str, text: str) -> None:
        with _unless_away():
            self._builds.report(self._claim.hold, kind, text)

    def _store(self, result: BuildResult, folder: Path) -> None:
        for built in result.files:
            with open_result(folder, built.name) as file:
                # Blobs are shared between projects, so a child's word for a digest is not enough.
                if hashlib.file_digest(file, "sha256").hexdigest() != built.sha256:
                    raise fault("internal_error", f"{built.name} does not match its digest")
                self._blobs.put(built.sha256, file)


def _lent(pieces: Pieces, keys: Collection[str]) -> Iterator[tuple[str, IO[bytes]]]:
    with _unless_away():
        yield from pieces.lend(keys)


@contextmanager
def _unless_away() -> Iterator[None]:
    """For progress and pieces, which an outage may cost us: the compile matters more."""
    try:
        yield
    except Exception as error:
        if not outage_fault(error):
            raise
