"""The life of a build after it is submitted. Each change is one transaction on its locked row."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from tensorkiln.jobs.engine import Engine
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


@dataclass(frozen=True)
class Claim:
    """A worker's hold on one attempt at a build."""

    build_id: str
    worker: str
    attempt: int
    spec: BuildSpec

    def holds(self, build: Any) -> bool:
        return (build.state, build.worker, build.attempts) == ("running", self.worker, self.attempt)


class Builds:
    def __init__(self, storage: Storage, engine: Engine) -> None:
        self._database, self._bus, self._engine = storage.database, storage.bus, engine

    def get(self, build_id: str) -> Any:
        return self._database.read(builds.select().where(builds.c.id == build_id))[0]

    def claim(self, build_id: str, worker: str) -> Claim | None:
        with self._locked(build_id) as change:
            if change.build.state != "queued":
                return None
            attempt = change.build.attempts + 1
            change.enter("running", worker=worker, attempts=attempt, started_at=now())
        return Claim(build_id, worker, attempt, BuildSpec.model_validate(change.build.spec))

    def report(self, claim: Claim, kind: str, text: str) -> None:
        with self._locked(claim.build_id) as change:
            if claim.holds(change.build):
                change.record(kind, text)
                if kind == "stage":
                    change.update(stage=text)

    def succeed(self, claim: Claim, result: BuildResult, builders: dict[str, str]) -> None:
        """The result's blobs must be stored already."""
        with self._locked(claim.build_id) as change:
            if not claim.holds(change.build):
                return
            change.finish("succeeded", stage=None, result=result.model_dump(mode="json"))
            entry = {"build_id": claim.build_id, "job_id": change.first_job(), "used_at": now()}
            change.connection.execute(
                self._database.insert(cache_entries)
                .values(key=change.build.key, builder=builders[change.build.queue], **entry)
                .on_conflict_do_update(index_elements=["key", "builder"], set_=entry)
            )

    def fail(self, build_id: str, problem: Problem, only_if: Callable[[Any], bool]) -> None:
        with self._locked(build_id) as change:
            if only_if(change.build):
                change.finish("failed", problem=problem.model_dump(mode="json"))

    def requeue(self, build_id: str, worker: str, *, count_attempt: bool = True) -> None:
        """Take a build back from a worker that died or is stopping."""
        with self._locked(build_id) as change:
            build = change.build
            if build.state == "running" and build.worker == worker:
                if count_attempt and build.attempts >= MAX_ATTEMPTS:
                    lost = fault("worker_lost", f"{build.attempts} workers died on this job")
                    change.finish("failed", problem=lost.problem.model_dump(mode="json"))
                    return
                attempts = build.attempts if count_attempt else build.attempts - 1
                change.enter("queued", worker=None, stage=None, attempts=attempts, queued_at=now())
            elif build.state != "queued":
                return
            self._engine.enqueue(change.connection, build_id, build.queue, build.priority)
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

    @contextmanager
    def _locked(self, build_id: str) -> Iterator["_Change"]:
        with self._database.write() as connection:
            query = builds.select().where(builds.c.id == build_id).with_for_update()
            change = _Change(connection, connection.execute(query).one())
            yield change
        for topic in change.topics:
            self._bus.publish(topic)


class _Change:
    def __init__(self, connection: sa.Connection, build: Any) -> None:
        self.connection, self.build = connection, build
        self.topics: set[str] = set()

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

    def first_job(self) -> str | None:
        """The earliest job that still wants this build."""
        wanting = sa.and_(jobs.c.build_id == self.build.id, jobs.c.cancelled_at.is_(None))
        first: str | None = self.connection.scalar(sa.select(sa.func.min(jobs.c.id)).where(wanting))
        return first
