"""One attempt at a build: fetch its sources, compile them in the sandbox, store the result."""

import hashlib
import logging
import tempfile
import threading
from pathlib import Path

from sqlalchemy.exc import OperationalError

from tensorkiln.jobs.builds import Builds, Claim
from tensorkiln.jobs.keys import local_builders
from tensorkiln.schema.build import BuildResult
from tensorkiln.schema.problem import Fault, fault
from tensorkiln.store.blobs import BlobLost
from tensorkiln.store.storage import Storage
from tensorkiln.worker.sandbox.exchange import Limits, Order
from tensorkiln.worker.sandbox.launcher import Child, Interrupted, Sandbox, open_result

log = logging.getLogger(__name__)


class Runner:
    def __init__(
        self, worker: str, storage: Storage, builds: Builds, limits: Limits, folder: Path
    ) -> None:
        self._worker, self._blobs, self._builds = worker, storage.blobs, builds
        self._limits, self._folder = limits, folder
        self._sandbox = Sandbox()
        self._children: dict[str, tuple[Claim, Child]] = {}
        self._idle = threading.Condition()
        self._busy = 0
        self._dropped: set[str] = set()
        self._stopping = False

    def run(self, build_id: str) -> None:
        with self._idle:
            self._busy += 1
        try:
            if self._stopping:
                self._builds.requeue(build_id, self._worker, count_attempt=False)
            elif claim := self._builds.claim(build_id, self._worker):
                self._attempt(claim)
        except Exception:
            log.exception("could not record what became of build %s", build_id)
            self._dropped.add(build_id)
        finally:
            with self._idle:
                self._busy -= 1
                self._idle.notify_all()

    def recheck(self, build_id: str | None = None) -> None:
        """Kill the children, of one build or of all, whose build was cancelled or reassigned."""
        for claim, child in list(self._children.values()):
            if build_id in (None, claim.build_id) and not claim.holds(
                self._builds.get(claim.build_id)
            ):
                child.kill()

    def requeue_dropped(self) -> None:
        """Hand back the builds whose queue entries ended while the database was away."""
        for build_id in list(self._dropped):
            self._builds.requeue(build_id, self._worker)
            self._dropped.remove(build_id)

    def stop(self, drain_seconds: float) -> None:
        """Let running builds finish for a while, then hand the rest back."""
        with self._idle:
            self._stopping = True
            self._idle.wait_for(lambda: not self._busy, drain_seconds)
            for _, child in list(self._children.values()):
                child.kill()
            self._idle.wait_for(lambda: not self._busy, 5)
        self._sandbox.close()

    def _attempt(self, claim: Claim) -> None:
        try:
            with tempfile.TemporaryDirectory(dir=self._folder) as name:
                result = self._compile(claim, Path(name))
                self._store(result, Path(name))
                self._builds.succeed(claim, result, local_builders())
        except Interrupted:
            self._builds.requeue(claim.build_id, self._worker, count_attempt=not self._stopping)
        except Fault as error:
            self._builds.fail(claim.build_id, error.problem, only_if=claim.holds)
        except OperationalError:
            raise
        except Exception:
            log.exception("build %s failed", claim.build_id)
            problem = fault("internal_error", "the worker failed; its log has the cause").problem
            self._builds.fail(claim.build_id, problem, only_if=claim.holds)

    def _compile(self, claim: Claim, folder: Path) -> BuildResult:
        for name, sha256 in claim.spec.files().items():
            with (folder / name).open("wb") as file:
                try:
                    self._blobs.fetch(sha256, file)
                except BlobLost:
                    raise fault(
                        "source_lost", "the stored source was lost; send it again"
                    ) from None
        child = self._sandbox.spawn(Order(spec=claim.spec, limits=self._limits), folder)
        self._children[claim.build_id] = claim, child
        try:
            self.recheck(claim.build_id)  # a cancellation may have come before the child was listed
            return child.wait(lambda kind, text: self._builds.report(claim, kind, text))
        finally:
            self._children.pop(claim.build_id, None)

    def _store(self, result: BuildResult, folder: Path) -> None:
        for built in result.files:
            with open_result(folder, built.name) as file:
                # Blobs are shared between projects, so a child's word for a digest is not enough.
                if hashlib.file_digest(file, "sha256").hexdigest() != built.sha256:
                    raise fault("internal_error", f"{built.name} does not match its digest")
                file.seek(0)
                self._blobs.put(built.sha256, file)
