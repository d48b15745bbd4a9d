"""What the service holds and who works for it, in sum, as the database records it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from tensorkiln.store.database import Database
from tensorkiln.store.tables import builds, cache_entries, sources, workers


@dataclass(frozen=True)
class Holding:
    count: int
    size: int


def stored_sources(database: Database) -> Holding:
    """Projects that hold the same bytes share one blob."""
    blobs = sa.select(sources.c.sha256, sources.c.size).distinct().subquery()
    [(count, size)] = database.read(sa.select(sa.func.count(), sa.func.sum(blobs.c.size)))
    return Holding(count, int(size or 0))


def cached_results(database: Database) -> Holding:
    # As a float, since PostgreSQL's cast to an integer stops at 2 GiB.
    first_file = builds.c.result[("files", 0, "size")].as_float()
    query = sa.select(sa.func.count(), sa.func.sum(first_file)).join_from(cache_entries, builds)
    [(count, size)] = database.read(query)
    return Holding(count, int(size or 0))


def workers_seen_since(database: Database, moment: datetime) -> list[Any]:
    """Their rows, each with the count of builds that it is `running`."""
    its_own = (builds.c.state == "running") & (builds.c.worker == workers.c.id)
    running = sa.select(sa.func.count()).where(its_own).scalar_subquery().label("running")
    query = sa.select(workers, running).where(workers.c.seen_at > moment).order_by(workers.c.id)
    return database.read(query)
