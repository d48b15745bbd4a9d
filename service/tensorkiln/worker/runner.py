"""A worker's slots: which attempts it is running, kept in step with what the database says."""

import logging
import threading
from pathlib import Path

from tensorkiln.jobs.builds import Builds, Hold
from tensorkiln.jobs.keys import local_builders
from tensorkiln.settings import Settings
from tensorkiln.store.outage import cause_of, outage_fault
from tensorkiln.store.storage import Storage
from tensorkiln.worker.attempt import Attempt
from tensorkiln.worker.sandbox.launcher import Sandbox

log = logging.getLogger(__name__)


class Runner:
    def __init__(
        self, worker: str, settings: Settings, storage: Storage, builds: Builds, folder: Path
    ) -> None:
        self._worker, self._settings, self._storage = worker, settings, storage
        self._builds, self._folder = builds, folder
        self._sandbox = Sandbox()
        self._attempts: dict[Hold, Attempt] = {}
        # Held across a claim, so that `reconcile` never sees one that is not yet listed.
        self._changed = threading.Condition()
        self._stopping = False

    def run(self, queue: str) -> None:
        """Do the next build in line. Whatever goes unrecorded here, `reconcile` hands back."""
        try:
            with self._changed:
                if self._stopping:
                    return
                claim = self._builds.claim(queue, self._worker, local_builders())
                if claim is None:
                    return
                self._attempts[claim.hold] = attempt = Attempt(
                    claim, self._settings, self._storage, self._builds, self._sandbox
                )
            try:
                attempt.run(self._folder)
            finally:
                with self._changed:
                    del self._attempts[claim.hold]
                    self._changed.notify_all()
        except Exception as error:
            if not outage_fault(error):
                raise
            log.warning("leaving a build for later: %s", cause_of(error))

    def reconcile(self) -> None:
        """Stop what was cancelled or given to another, and hand back what was dropped here."""
        with self._changed:
            held = self._builds.held_by(self._worker)
            for hold in self._attempts.keys() - held:
                self._attempts[hold].abandon()
            for hold in held - self._attempts.keys():
                self._builds.requeue(hold, count_attempt=False)

    def stop(self, drain_seconds: float) -> None:
        """Let running builds finish for a while, then abandon the rest."""
        with self._changed:
            self._stopping = True
            self._changed.wait_for(lambda: not self._attempts, drain_seconds)
            for attempt in self._attempts.values():
                attempt.abandon()
            self._changed.wait_for(lambda: not self._attempts, 5)
        self._sandbox.close()
