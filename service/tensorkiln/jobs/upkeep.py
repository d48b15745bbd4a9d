"""The chores that each API process does in the background. Every one is safe to race."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tensorkiln.jobs.engine import Engine
from tensorkiln.jobs.eviction import Eviction
from tensorkiln.jobs.fleet import HEARTBEAT_SECONDS, SILENCE, Fleet
from tensorkiln.jobs.retention import Retention
from tensorkiln.settings import Settings
from tensorkiln.store.outage import cause_of, outage_fault
from tensorkiln.store.storage import Storage

log = logging.getLogger(__name__)

_EVICTION_SECONDS = 10
_RETENTION_SECONDS = 600
_TIME_TO_REPORT = SILENCE.total_seconds() / 2


@contextmanager
def repeating(name: str, seconds: float, *chores: Callable[[], object]) -> Iterator[None]:
    """Do the chores in a thread of their own, until the context is left."""
    stop = threading.Event()

    def repeat() -> None:
        while not stop.wait(seconds):
            for chore in chores:
                try:
                    chore()
                except Exception as error:
                    if outage_fault(error):
                        log.warning("%s is held up: %s", name, cause_of(error))
                    else:
                        log.exception("%s failed", name)

    thread = threading.Thread(target=repeat, name=name, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(HEARTBEAT_SECONDS)


class Upkeep:
    def __init__(self, settings: Settings, storage: Storage, engine: Engine, fleet: Fleet) -> None:
        self._fleet, self._blobs, self._expiry = fleet, storage.blobs, settings.queue_expiry
        self._eviction = Eviction(settings, storage)
        self._retention = Retention(settings, storage, engine)
        self._watching_since = self._last_look = time.monotonic()
        self._unserved_since: dict[str, float] = {}

    @contextmanager
    def running(self, *batches: Callable[[], object]) -> Iterator[None]:
        """`batches` write down what the process has noted in memory."""
        with (
            repeating("watching the fleet", HEARTBEAT_SECONDS, self._watch_fleet),
            repeating("recording uses", HEARTBEAT_SECONDS, self._blobs.write_uses, *batches),
            repeating("eviction", _EVICTION_SECONDS, self._eviction.run),
            repeating("retention", _RETENTION_SECONDS, self._retention.run),
        ):
            yield

    def _watch_fleet(self) -> None:
        waiting = self._fleet.waiting()
        # While the database was away no worker could report, so silence then counts against none.
        moment = time.monotonic()
        if moment - self._last_look > _TIME_TO_REPORT:
            self._watching_since, self._unserved_since = moment, {}
        self._last_look = moment
        if moment - self._watching_since >= _TIME_TO_REPORT:
            self._fleet.retire_silent()

        served = self._fleet.roster().builders.keys() if waiting else set()
        for queue in waiting.keys() & served:
            self._fleet.replace_lost_entries(queue, waiting[queue].builds)
        # Timed from what this process saw, so that a long outage of the whole service expires
        # nothing while its workers are starting.
        self._unserved_since = {
            queue: self._unserved_since.get(queue, moment) for queue in waiting.keys() - served
        }
        for queue, since in self._unserved_since.items():
            if moment - since >= self._expiry:
                self._fleet.expire(queue, self._expiry)
