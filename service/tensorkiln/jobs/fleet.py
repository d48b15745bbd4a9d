"""Which workers are alive, and what becomes of builds when none that can serve them is."""

from dataclasses import dataclass
from datetime import timedelta

import sqlalchemy as sa

from tensorkiln.jobs.builds import Builds
from tensorkiln.jobs.engine import Engine
from tensorkiln.jobs.keys import local_builders
from tensorkiln.schema.problem import fault
from tensorkiln.store.storage import Storage
from tensorkiln.store.tables import builds, now, workers
from tensorkiln.toolchain import installed_compilers

TOPIC = "workers"
HEARTBEAT_SECONDS = 2
SILENCE = timedelta(seconds=10)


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
        with self._database.write() as connection:
            connection.execute(
                self._database.insert(workers)
                .values(
                    id=worker,
                    toolchain=installed_compilers().toolchain,
                    builders=local_builders(),
                    slots=slots,
                    seen_at=now(),
                )
                .on_conflict_do_update(index_elements=["id"], set_={"seen_at": now()})
            )

    def roster(self) -> Roster:
        alive = self._database.read(workers.select().where(workers.c.seen_at > now() - SILENCE))
        builders: dict[str, frozenset[str]] = {}
        for worker in alive:
            for queue, builder in worker.builders.items():
                builders[queue] = builders.get(queue, frozenset()) | {builder}
        toolchains = frozenset(worker.toolchain for worker in alive)
        return Roster(sum(worker.slots for worker in alive), toolchains, builders)

    def retire(self, worker: str, *, died: bool) -> None:
        """Queue again all that a worker held, then forget it. Safe to repeat, and to race."""
        entries = self._engine.entries_held_by(worker)
        running = sa.select(builds.c.id).where(
            builds.c.state == "running", builds.c.worker == worker
        )
        for build_id in {*entries.values(), *(row.id for row in self._database.read(running))}:
            self._builds.requeue(build_id, worker, count_attempt=died)
        self._engine.drop(list(entries))
        with self._database.write() as connection:
            connection.execute(workers.delete().where(workers.c.id == worker))
        self._bus.publish(TOPIC)

    def retire_silent(self) -> None:
        silent = sa.select(workers.c.id).where(workers.c.seen_at <= now() - SILENCE)
        for worker in self._database.read(silent):
            self.retire(worker.id, died=True)

    def unserved_queues(self) -> set[str]:
        """The queues that hold builds and have no live worker."""
        waiting = sa.select(builds.c.queue).where(builds.c.state == "queued").distinct()
        return {row.queue for row in self._database.read(waiting)} - self.roster().builders.keys()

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
        live = sa.select(builds.c.state, sa.func.count()).where(builds.c.live_key.is_not(None))
        return {"queued": 0, "running": 0} | dict(self._database.read(live.group_by("state")))
