"""A worker's end of DBOS: several queues that share one set of slots."""

import contextvars
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress

from dbos import DBOS, DBOSPortableJSONSerializer
from sqlalchemy.exc import SQLAlchemyError

from tensorkiln.jobs.engine import APPLICATION, APPLICATION_VERSION, WORKFLOW
from tensorkiln.store.database import Database

# Wake-ups start builds, and each heartbeat makes up for a lost one with a single query for all the
# queues. DBOS's polling costs a query for each, so it is only a last resort.
_POLL_SECONDS = 60
_SLOT_RELEASE_SECONDS = 1


class Queues:
    def __init__(
        self,
        database: Database,
        worker: str,
        names: Collection[str],
        slots: int,
        run: Callable[[str], None],
        find_waiting: Callable[[Collection[str]], Collection[str]],
    ) -> None:
        """`run` does one build of a queue. `find_waiting` says which queues hold any."""
        self._run, self._find_waiting, self._slots = run, find_waiting, slots
        self._free = threading.Semaphore(slots)
        self._lock = threading.Lock()
        self._taken: Counter[str] = Counter()
        self._dbos = DBOS(
            config={
                "name": APPLICATION,
                "application_version": APPLICATION_VERSION,
                "executor_id": worker,
                "system_database_engine": database.engine,
                "system_database_url": database.url.render_as_string(hide_password=False),
                "serializer": DBOSPortableJSONSerializer(),
                "run_migrations": False,
                "use_listen_notify": False,
                "log_level": "WARNING",
            }
        )
        # `DBOS.register_queue` keeps one `worker_concurrency` in the database for all workers, and
        # counts it for each queue alone. Workers differ in size and serve several queues, so we use
        # the process-local kind of queue that DBOS keeps for its own consumers.
        self._queues = {
            name: self._dbos._registry._register_internal_queue(
                name, worker_concurrency=slots, polling_interval_sec=_POLL_SECONDS
            )
            for name in names
        }

        @DBOS.workflow(name=WORKFLOW)
        def build(cause: str, queue: str) -> None:
            # DBOS refuses to enqueue from within a workflow's context, and handing back must.
            contextvars.Context().run(self._take, queue)

    def start(self) -> None:
        DBOS.listen_queues(list(self._queues))
        DBOS.launch()

    def wake(self, name: str) -> None:
        if name in self._queues and self._has_room():
            DBOS.wake_queue(name)

    def look_for_work(self) -> None:
        if self._has_room():
            for name in self._find_waiting(self._queues):
                self.wake(name)

    def stop_taking(self) -> None:
        with self._lock:
            self._slots = 0
        self._rebalance()

    def _has_room(self) -> bool:
        with self._lock:
            return self._taken.total() < self._slots

    def _take(self, queue: str) -> None:
        self._rebalance(queue, +1)
        try:
            # Two queues can claim the last slot in the same instant.
            with self._free:
                self._run(queue)
        finally:
            self._rebalance(queue, -1)
            threading.Thread(target=self._refill, args=[queue], daemon=True).start()

    def _refill(self, finished: str) -> None:
        """DBOS counts a slot as busy until it has recorded that the workflow returned."""
        deadline = time.monotonic() + _SLOT_RELEASE_SECONDS
        counted = self._dbos._active_workflows_set.count_for_queue
        while counted(finished) > self._taken[finished] and time.monotonic() < deadline:
            time.sleep(0.002)
        with suppress(SQLAlchemyError):  # the next heartbeat looks again
            self.look_for_work()

    def _rebalance(self, changed: str = "", by: int = 0) -> None:
        """Let each queue have the slots that the others are not using."""
        with self._lock:
            self._taken[changed] += by
            for name, queue in self._queues.items():
                elsewhere = self._taken.total() - self._taken[name]
                queue._worker_concurrency = max(0, self._slots - elsewhere)
