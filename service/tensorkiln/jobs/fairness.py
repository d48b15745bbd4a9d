"""Which build runs next.

Projects take turns: first the one with the fewest builds running and, among equals, the one that
has gone longest without a start. Priority orders only a project's own builds, so that no project
can push ahead of another. Every step is an index seek, so a long backlog costs nothing.
"""

from collections.abc import Collection
from datetime import UTC, datetime
from functools import cache
from typing import Any

import sqlalchemy as sa

from tensorkiln.store.database import Database
from tensorkiln.store.tables import builds

_QUEUE = sa.bindparam("queue", type_=sa.Text)
_NEVER = datetime.min.replace(tzinfo=UTC)


def waiting_among(database: Database, queues: Collection[str]) -> list[str]:
    """Which of these queues hold builds."""
    [found] = database.read(_holding(tuple(queues)))
    return [queue for queue, holds_any in zip(queues, found, strict=True) if holds_any]


def next_build(database: Database, queues: Collection[str]) -> str | None:
    """The first in line over all the queues. It is not locked, so another worker may take it."""
    heads = [head for queue in queues for head in database.read(_next_build(), {"queue": queue})]
    return min(heads, key=_place_in_line).id if heads else None


def _place_in_line(head: Any) -> tuple[Any, ...]:
    return head.running, head.last_start or _NEVER, head.name, -head.priority, head.id


@cache
def _holding(queues: tuple[str, ...]) -> sa.Executable:
    queued = sa.select(builds.c.id).where(builds.c.state == "queued")
    return sa.select(*(queued.where(builds.c.queue == queue).exists() for queue in queues))


@cache
def _next_build() -> sa.Select[Any]:
    project = _neediest_project().cte("chosen")
    line, peers = builds.alias("line"), builds.alias("peers")
    highest = (
        sa.select(sa.func.max(peers.c.priority))
        .where(_waiting(peers), peers.c.project == project.c.name)
        .correlate(project)
        .scalar_subquery()
    )
    first = sa.select(sa.func.min(line.c.id)).where(
        _waiting(line), line.c.project == project.c.name, line.c.priority == highest
    )
    head = first.correlate(project).scalar_subquery()
    return sa.select(project, highest.label("priority"), head.label("id"))


def _neediest_project() -> sa.Select[Any]:
    # The distinct projects, by seeking from each to the next.
    step, other = builds.alias("step"), builds.alias("other")
    waiting = (
        sa.select(sa.func.min(builds.c.project).label("name"))
        .where(_waiting(builds))
        .cte("waiting", recursive=True)
    )
    following = sa.select(sa.func.min(step.c.project)).where(
        _waiting(step), step.c.project > waiting.c.name
    )
    waiting = waiting.union_all(
        sa.select(following.correlate(waiting).scalar_subquery()).where(waiting.c.name.is_not(None))
    )
    # In the order of `builds_in_line`: grouped by project alone, SQLite reads every build there is.
    by_queue = (
        sa.select(other.c.project, sa.func.count().label("builds"))
        .where(other.c.state == "running")
        .group_by(other.c.queue, other.c.project)
        .subquery("by_queue")
    )
    running = (
        sa.select(by_queue.c.project, sa.func.sum(by_queue.c.builds).label("builds"))
        .group_by(by_queue.c.project)
        .subquery("running")
    )
    last_start = sa.select(sa.func.max(other.c.started_at)).where(other.c.project == waiting.c.name)
    order = (
        sa.func.coalesce(running.c.builds, 0).label("running"),
        last_start.correlate(waiting).scalar_subquery().label("last_start"),
        waiting.c.name,
    )
    return (
        sa.select(*order)
        .outerjoin_from(waiting, running, running.c.project == waiting.c.name)
        .where(waiting.c.name.is_not(None))
        .order_by(*(column.asc().nulls_first() for column in order))
        .limit(1)
    )


def _waiting(table: sa.FromClause) -> sa.ColumnElement[bool]:
    return sa.and_(table.c.state == "queued", table.c.queue == _QUEUE)
