"""The life of a build after it is submitted. Each change is one transaction on its locked row."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from pydantic import ValidationError

from tensorkiln.jobs.engine import Engine
from tensorkiln.jobs.fairness import next_build, waiting_among
from tensorkiln.jobs.tallies import Tallies
from tensorkiln.schema.build import BuildResult, BuildSpec
from tensorkiln.schema.job import State
from tensorkiln.schema.problem import Problem, fault
from tensorkiln.store.storage import Storage
from tensorkiln.store.tables import build_events, builds, cache_entries, jobs, now

MAX_ATTEMPTS = 3


def build_topic(build_id: str) -> str:
    """Published when a build changes state, or one of its jobs is cancelled."""
    return f"build:{build_id}"


def events_topic(build_id: str) -> str:
    return f"events:{build_id}"


def queue_topic(queue: str) -> str:
    return f"queue:{queue}"


def worker_topic(worker: str) -> str:
    """Published when a build is taken from a worker."""
    return f"worker:{worker}"


@dataclass(frozen=True)
class Hold:
    """A worker's right to one attempt at a build. One that has lapsed can change nothing."""

    build_id: str
    worker: str
    attempt: int

    def is_current(self, build: Any) -> bool:
        return (build.state, build.worker, build.attempts) == ("running", self.worker, self.attempt)


@dataclass(frozen=True)
class Claim:
    hold: Hold
    project: str
    job_id: str | None
    spec: BuildSpec


class Builds:
    def __init__(self, storage: Storage, engine: Engine) -> None:
        self._database, self._bus, self._engine = storage.database, storage.bus, engine
        self.tallies = Tallies(storage.database)

    def get(self, build_id: str) -> Any:
        return self._database.read(builds.select().where(builds.c.id == build_id))[0]

    def held_by(self, worker: str) -> set[Hold]:
        return self.holds(builds.c.worker == worker)

    def holds(self, condition: sa.ColumnElement[bool]) -> set[Hold]:
        running = sa.select(*builds.c["id", "worker", "attempts"]).where(
            builds.c.state == "running"
        )
        return {Hold(*row) for row in self._database.read(running.where(condition))}

    def claim(self, queue: str, worker: str, served: Collection[str] = ()) -> Claim | None:
        """For an entry of `queue`, start the build whose turn it is there or on another served."""
        queues = sorted({queue, *served})
        while waiting := waiting_among(self._database, queues):
            if not (build_id := next_build(self._database, waiting)):
                continue
            with self._locked(build_id) as change:
                build = change.build
                if build.state != "queued":
                    continue
                hold = Hold(build_id, worker, build.attempts + 1)
                change.enter("running", worker=worker, attempts=hold.attempt, started_at=now())
                job_id = change.first_job()
                if build.queue != queue and queue in waiting:  # that build still needs an entry
                    self._engine.enqueue(change.connection, "replacement", queue)
                    change.topics.add(queue_topic(queue))
            self.tallies.time("queue", max(0, (now() - build.queued_at).total_seconds()))
            try:
                return Claim(hold, build.project, job_id, BuildSpec.model_validate(build.spec))
            except ValidationError:
                older = fault("no_capable_worker", "the worker is older than this job's options")
                self.fail(build_id, older.problem, hold.is_current)
        return None

    def report(self, hold: Hold, kind: str, text: str) -> None:
        with self._locked(hold.build_id) as change:
            if hold.is_current(change.build):
                change.record(kind, text)
                if kind == "stage":
                    change.update(stage=text)

    def succeed(self, claim: Claim, result: BuildResult, builders: dict[str, str]) -> None:
        """The result's blobs must be stored already."""
        build_id = claim.hold.build_id
        with self._locked(build_id) as change:
            if not claim.hold.is_current(change.build):
                return
            change.finish("succeeded", stage=None, result=result.model_dump(mode="json"))
            entry = {"build_id": build_id, "job_id": change.first_job(), "used_at": now()}
            change.connection.execute(
                self._database.insert(cache_entries)
                .values(key=change.build.key, builder=builders[change.build.queue], **entry)
                .on_conflict_do_update(index_elements=["key", "builder"], set_=entry)
            )
        for stage, seconds in result.seconds.items():
            self.tallies.time(stage, seconds)

    def fail(self, build_id: str, problem: Problem, only_if: Callable[[Any], bool]) -> None:
        with self._locked(build_id) as change:
            if only_if(change.build):
                change.finish("failed", problem=problem.model_dump(mode="json"))

    def requeue(self, hold: Hold, *, count_attempt: bool) -> None:
        """Take a build back. An attempt counts if the build may be what killed its worker."""
        with self._locked(hold.build_id) as change:
            build = change.build
            if not hold.is_current(build):
                return
            if count_attempt and build.attempts >= MAX_ATTEMPTS:
                lost = fault("worker_lost", f"{build.attempts} workers died on this job")
                change.finish("failed", problem=lost.problem.model_dump(mode="json"))
                return
            attempts = build.attempts if count_attempt else build.attempts - 1
            change.enter("queued", worker=None, stage=None, attempts=attempts, queued_at=now())
            self._engine.enqueue(change.connection, build.id, build.queue)
            change.topics.add(queue_topic(build.queue))

    def cancel_job(self, job_id: str, build_id: str) -> None:
        """Cancel one job and, if it was the last that wanted the build, the build."""
        with self._locked(build_id) as change:
            if change.build.live_key is None:
                return
            change.connection.execute(
                jobs.update()
                .where(jobs.c.id == job_id, jobs.c.cancelled_at.is_(None))
                .values(cancelled_at=now())
            )
            change.topics |= {build_topic(build_id), events_topic(build_id)}
            if change.first_job() is None:
                change.finish("cancelled")
                if change.build.worker:
                    change.topics.add(worker_topic(change.build.worker))

    @contextmanager
    def _locked(self, build_id: str) -> Iterator["_Change"]:
        with self._database.write() as connection:
            query = builds.select().where(builds.c.id == build_id).with_for_update()
            change = _Change(connection, connection.execute(query).one())
            yield change
        if change.topics:
            self._bus.publish(*change.topics)
        if change.ending:
            self.tallies.add("ended", change.ending)


class _Change:
    def __init__(self, connection: sa.Connection, build: Any) -> None:
        self.connection, self.build = connection, build
        self.topics: set[str] = set()
        self.ending: str | None = None
        """The final state that it entered or, for a failure, the code."""

    def update(self, **values: Any) -> None:
        self.connection.execute(builds.update().where(builds.c.id == self.build.id), values)

    def record(self, kind: str, text: str) -> None:
        event = {"build_id": self.build.id, "kind": kind, "text": text, "at": now()}
        self.connection.execute(build_events.insert(), event)
        self.topics.add(events_topic(self.build.id))

    def enter(self, state: State, **values: Any) -> None:
        self.update(state=state, **values)
        self.record("state", state)
        self.topics.add(build_topic(self.build.id))

    def finish(self, state: State, **values: Any) -> None:
        self.enter(state, live_key=None, finished_at=now(), **values)
        self.ending = values["problem"]["code"] if state == "failed" else state

    def first_job(self) -> str | None:
        """The earliest job that still wants this build."""
        wanting = sa.and_(jobs.c.build_id == self.build.id, jobs.c.cancelled_at.is_(None))
        first: str | None = self.connection.scalar(sa.select(sa.func.min(jobs.c.id)).where(wanting))
        return first
