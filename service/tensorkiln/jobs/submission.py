"""Turning a request that missed the cache into a job on a new or shared build."""

from dataclasses import dataclass
from functools import cached_property

import sqlalchemy as sa

from tensorkiln.jobs.builds import queue_topic
from tensorkiln.jobs.engine import Engine
from tensorkiln.jobs.identity import SUFFIX_DIGITS, new_id, recent_job
from tensorkiln.jobs.keys import queue_for, request_key
from tensorkiln.schema.build import BuildSpec, Labels
from tensorkiln.schema.model import digest_of
from tensorkiln.schema.problem import fault
from tensorkiln.store.storage import Storage
from tensorkiln.store.tables import build_events, builds, cache_entries, jobs, now
from tensorkiln.store.turns import take_turn


@dataclass(frozen=True)
class Submission:
    project: str
    spec: BuildSpec
    labels: Labels | None
    """None for a trial compile, which has a build and no job."""
    priority: int = 0
    toolchain: str | None = None
    idempotency_key: str | None = None

    @cached_property
    def key(self) -> str:
        return request_key(self.project, self.spec)

    @cached_property
    def id_suffix(self) -> str | None:
        if not (self.idempotency_key and self.labels):
            return None
        request = [self.idempotency_key, self.key, self.queue, self.labels.model_dump(mode="json")]
        return digest_of(request)[:SUFFIX_DIGITS]

    @property
    def queue(self) -> str:
        return queue_for(self.spec.target, self.toolchain)


@dataclass(frozen=True)
class Ticket:
    job_id: str
    build_id: str
    cache: str


class Submitter:
    def __init__(self, storage: Storage, engine: Engine) -> None:
        self._database, self._bus, self._engine = storage.database, storage.bus, engine

    def submit(
        self, submission: Submission, builders: frozenset[str], max_queued: int | None = None
    ) -> Ticket:
        """The job's row and its queue entry are committed together."""
        with self._database.write() as connection:
            if max_queued:
                take_turn(connection, f"queue of {submission.project}")
            if ticket := _repeated(connection, submission):
                return ticket
            build_id, cache = self._find_or_start(connection, submission, builders)
            # Joining adds no work, and is how a caller carries on waiting, so it is never refused.
            if max_queued and cache == "miss":
                _check_queue(connection, submission.project, max_queued)
            ticket = _add_job(connection, submission, build_id, cache)
        self._bus.publish(queue_topic(submission.queue))
        return ticket

    def attach(self, submission: Submission, build_id: str) -> Ticket:
        """Give a request a job of its own on a finished build."""
        with self._database.write() as connection:
            return _add_job(connection, submission, build_id, "hit")

    def _find_or_start(
        self, connection: sa.Connection, submission: Submission, builders: frozenset[str]
    ) -> tuple[str, str]:
        live_key = f"{submission.key}/{submission.queue}"
        live = builds.select().where(builds.c.live_key == live_key).with_for_update()
        finished = sa.select(cache_entries.c.build_id).where(
            cache_entries.c.key == submission.key, cache_entries.c.builder.in_(builders)
        )
        while True:
            if build := connection.execute(live).first():
                if build.state == "queued" and submission.priority > build.priority:
                    promote = builds.update().where(builds.c.id == build.id)
                    connection.execute(promote.values(priority=submission.priority))
                return build.id, "joined"
            # The same build finished after the caller looked in the cache.
            if build_id := connection.scalar(finished):
                return build_id, "joined"
            insert = self._database.insert(builds).values(
                id=new_id(),
                project=submission.project,
                key=submission.key,
                live_key=live_key,
                spec=submission.spec.stored(),
                queue=submission.queue,
                priority=submission.priority,
                state="queued",
                attempts=0,
                queued_at=now(),
            )
            if build_id := connection.scalar(
                insert.on_conflict_do_nothing().returning(builds.c.id)
            ):
                event = {"build_id": build_id, "kind": "state", "text": "queued", "at": now()}
                connection.execute(build_events.insert(), event)
                self._engine.enqueue(connection, build_id, submission.queue)
                return build_id, "miss"


def _check_queue(connection: sa.Connection, project: str, limit: int) -> None:
    """Refusing rolls back the build that went over the limit."""
    waiting = sa.select(sa.func.count()).where(
        builds.c.state == "queued", builds.c.project == project
    )
    if connection.execute(waiting).scalar_one() > limit:
        detail = f"project {project!r} may have {limit} jobs queued; wait for one, or cancel one"
        raise fault("queue_full", detail, retry_after=2)


def _add_job(
    connection: sa.Connection, submission: Submission, build_id: str, cache: str
) -> Ticket:
    # Asked again here: a copy of this request may have committed while this one waited for a lock.
    if cache != "miss" and (earlier := _repeated(connection, submission)):
        return earlier
    ticket = Ticket(new_id(submission.id_suffix), build_id, cache)
    if submission.labels:
        connection.execute(
            jobs.insert().values(
                id=ticket.job_id,
                project=submission.project,
                build_id=build_id,
                labels=submission.labels.model_dump(mode="json"),
                cache=cache,
                priority=submission.priority,
                created_at=now(),
            )
        )
    return ticket


def _repeated(connection: sa.Connection, submission: Submission) -> Ticket | None:
    if not submission.id_suffix:
        return None
    query = recent_job(submission.project, submission.key, submission.id_suffix)
    row = connection.execute(query).first()
    return Ticket(*row) if row else None
