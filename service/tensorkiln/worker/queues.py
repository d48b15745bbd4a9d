"""A worker's end of DBOS: several queues that share one set of slots."""

import threading
from collections import Counter
from collections.abc import Callable, Collection

from dbos import DBOS, DBOSPortableJSONSerializer

from tensorkiln.jobs.engine import APPLICATION, APPLICATION_VERSION, WORKFLOW
from tensorkiln.store.database import Database

# Wake-ups start builds. Polling only makes up for one that was lost.
_POLL_SECONDS = 0.5


class Queues:
    def __init__(
        self,
        database: Database,
        worker: str,
        names: Collection[str],
        slots: int,
        run: Callable[[str], None],
    ) -> None:
        self._run, self._slots = run, slots
        self._free = threading.Semaphore(slots)
        self._lock = threading.Lock()
        self._taken: Counter[str] = Counter()
        dbos = DBOS(
            config={
                "name": APPLICATION,
                "application_version": APPLICATION_VERSION,
                "executor_id": worker,
                "system_database_engine": database.engine,
                "system_database_url": database.url.render_as_string(hide_password=False),
                "serializer": DBOSPortableJSONSerializer(),
                "run_migrations": False,
                "log_level": "WARNING",
            }
        )
        # `DBOS.register_queue` keeps one `worker_concurrency` in the database for all workers, and
        # counts it for each queue alone. Workers differ in size and serve several queues, so we use
        # the process-local kind of queue that DBOS keeps for its own consumers.
        self._queues = {
            name: dbos._registry._register_internal_queue(
                name, worker_concurrency=slots, polling_interval_sec=_POLL_SECONDS
            )
            for name in names
        }

        @DBOS.workflow(name=WORKFLOW)
        def build(build_id: str, queue: str) -> None:
            self._take(build_id, queue)

    def start(self) -> None:
        DBOS.listen_queues(list(self._queues))
        DBOS.launch()

    def wake(self, name: str) -> None:
        if name in self._queues:
            DBOS.wake_queue(name)

    def stop_taking(self) -> None:
        with self._lock:
            self._slots = 0
        self._rebalance()

    def _take(self, build_id: str, queue: str) -> None:
        self._rebalance(queue, +1)
        try:
            # Two queues can claim the last slot in the same instant.
            with self._free:
                self._run(build_id)
        finally:
            self._rebalance(queue, -1)
            # DBOS counts this slot as busy until a moment after we return.
            for delay in (0.005, 0.05):
                threading.Timer(delay, self._wake_all).start()

    def _rebalance(self, changed: str = "", by: int = 0) -> None:
        """Let each queue have the slots that the others are not using."""
        with self._lock:
            self._taken[changed] += by
            for name, queue in self._queues.items():
                elsewhere = self._taken.total() - self._taken[name]
                queue._worker_concurrency = max(0, self._slots - elsewhere)

    def _wake_all(self) -> None:
        for name in self._queues:
            self.wake(name)
