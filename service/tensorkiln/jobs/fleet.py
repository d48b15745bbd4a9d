"""Which workers are alive, and what becomes of builds when none that can serve them is."""

import logging
from dataclasses import dataclass
from datetime import datetime, timedelta

import sqlalchemy as sa

from tensorkiln.jobs.builds import Builds, queue_topic
from tensorkiln.jobs.engine import Engine
from tensorkiln.jobs.keys import local_builders
from tensorkiln.schema.job import LIVE_STATES
from tensorkiln.schema.problem import fault
from tensorkiln.store.storage import Storage
from tensorkiln.store.tables import builds, now, workers
from tensorkiln.toolchain import installed_compilers

TOPIC = "workers"
HEARTBEAT_SECONDS = 2
SILENCE = timedelta(seconds=10)
_ENTRIES_AT_ONCE = 100
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Line:
    """The builds that are waiting on one queue."""

    builds: int
    since: datetime


@dataclass(frozen=True)
class Roster:
    """The workers that were alive at one moment."""

    slots: int
    toolchains: frozenset[str]
    builders: dict[str, frozenset[str]]

    def builders_for(self, queue: str) -> frozenset[str]:
        """Whose results a request on this queue may be given: those who would build it now.

        With no such worker, this process's own installation stands in, so hits outlast an outage.
        """
        local = local_builders().get(queue)
        return self.builders.get(queue) or frozenset([local] if local else [])


class Fleet:
    def __init__(self, storage: Storage, engine: Engine, builds: Builds) -> None:
        self._database, self._bus = storage.database, storage.bus
        self._engine, self._builds = engine, builds

    def beat(self, worker: str, slots: int) -> None:
        seen = {"seen_at": self._database.time()}
        with self._database.write() as connection:
            connection.execute(
                self._database.insert(workers)
                .values(
                    id=worker,
                    toolchain=installed_compilers().toolchain,
                    builders=local_builders(),
                    slots=slots,
                    **seen,
                )
                .on_conflict_do_update(index_elements=["id"], set_=seen)
            )

    def roster(self) -> Roster:
        alive = self._database.read(workers.select().where(self._is_alive()))
        builders: dict[str, frozenset[str]] = {}
        for worker in alive:
            for queue, builder in worker.builders.items():
                builders[queue] = builders.get(queue, frozenset()) | {builder}
        toolchains = frozenset(worker.toolchain for worker in alive)
        return Roster(sum(worker.slots for worker in alive), toolchains, builders)

    def retire(self, worker: str) -> None:
        """For a worker that is stopping: hand back what it holds, at no cost in attempts."""
        for hold in self._builds.held_by(worker):
            self._builds.requeue(hold, count_attempt=False)
        self._forget(worker)

    def retire_silent(self) -> None:
        """Queue again what dead workers held, then forget them. Safe to repeat, and to race."""
        alive = sa.select(workers.c.id).where(self._is_alive())
        for hold in self._builds.holds(builds.c.worker.not_in(alive)):
            log.warning("worker %s went silent", hold.worker, extra={"build": hold.build_id})
            self._builds.requeue(hold, count_attempt=True)
        for worker in self._database.read(sa.select(workers.c.id).where(~self._is_alive())):
            self._forget(worker.id)

    def waiting(self) -> dict[str, Line]:
        """The queues that hold builds."""
        lines = sa.select(builds.c.queue, sa.func.count(), sa.func.min(builds.c.queued_at))
        rows = self._database.read(lines.where(builds.c.state == "queued").group_by("queue"))
        return {queue: Line(count, since) for queue, count, since in rows}

    def replace_lost_entries(self, queue: str, waiting: int) -> None:
        """An entry is lost when a worker takes it, and dies or is cut off before it can claim."""
        wanted = min(waiting, _ENTRIES_AT_ONCE)
        if missing := wanted - self._engine.count_waiting(queue, up_to=wanted):
            with self._database.write() as connection:
                for _ in range(missing):
                    self._engine.enqueue(connection, "replacement", queue)
            self._bus.publish(queue_topic(queue))

    def expire(self, queue: str, seconds: float) -> None:
        """Fail the builds that have waited this long on a queue that no worker serves."""
        problem = fault(
            "no_capable_worker", f"no worker able to build {queue!r} jobs appeared in {seconds:g} s"
        ).problem
        overdue = sa.select(builds.c.id).where(
            builds.c.state == "queued",
            builds.c.queue == queue,
            builds.c.queued_at <= now() - timedelta(seconds=seconds),
        )
        for row in self._database.read(overdue):
            self._builds.fail(row.id, problem, only_if=lambda build: build.state == "queued")

    def count_builds(self) -> dict[str, int]:
        live = sa.select(builds.c.state, sa.func.count()).where(builds.c.state.in_(LIVE_STATES))
        return {"queued": 0, "running": 0} | dict(self._database.read(live.group_by("state")))

    def _is_alive(self) -> sa.ColumnElement[bool]:
        is_alive: sa.ColumnElement[bool] = workers.c.seen_at > self._database.time(ago=SILENCE)
        return is_alive

    def _forget(self, worker: str) -> None:
        self._engine.drop_held_by(worker)
        with self._database.write() as connection:
            connection.execute(workers.delete().where(workers.c.id == worker))
        self._bus.publish(TOPIC)
