"""Which build runs next.

Projects take turns: first the one with the fewest builds running and, among equals, the one that
has gone longest without a start. Priority orders only a project's own builds, so that no project
can push ahead of another. Every step is an index seek, so a long backlog costs nothing.
"""

from functools import cache
from typing import Any

import sqlalchemy as sa

from tensorkiln.store.database import Database
from tensorkiln.store.tables import builds

_QUEUE = sa.bindparam("queue", type_=sa.Text)


def next_build(database: Database, queue: str) -> str | None:
    """It is not locked, so another worker may take it first."""
    rows = database.read(_next_build(), {"queue": queue})
    return rows[0][0] if rows else None


@cache
def _next_build() -> sa.Select[Any]:
    project = _neediest_project().cte("chosen")
    line, peers = builds.alias("line"), builds.alias("peers")
    highest = sa.select(sa.func.max(peers.c.priority)).where(
        _waiting(peers), peers.c.project == project.c.name
    )
    first = sa.select(sa.func.min(line.c.id)).where(
        _waiting(line),
        line.c.project == project.c.name,
        line.c.priority == highest.correlate(project).scalar_subquery(),
    )
    return sa.select(first.correlate(project).scalar_subquery()).select_from(project)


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
    return (
        sa.select(waiting.c.name)
        .outerjoin_from(waiting, running, running.c.project == waiting.c.name)
        .where(waiting.c.name.is_not(None))
        .order_by(
            sa.func.coalesce(running.c.builds, 0),
            last_start.correlate(waiting).scalar_subquery().asc().nulls_first(),
        )
        .limit(1)
    )


def _waiting(table: sa.FromClause) -> sa.ColumnElement[bool]:
    return sa.and_(table.c.state == "queued", table.c.queue == _QUEUE)
