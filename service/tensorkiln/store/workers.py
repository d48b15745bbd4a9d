"""Each worker and its load, for the console."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa

from tensorkiln.store.database import Database
from tensorkiln.store.tables import builds, workers


def workers_seen_since(database: Database, moment: datetime) -> list[Any]:
    """Their rows, each with the count of builds that it is `running`."""
    its_own = (builds.c.state == "running") & (builds.c.worker == workers.c.id)
    running = sa.select(sa.func.count()).where(its_own).scalar_subquery().label("running")
    query = sa.select(workers, running).where(workers.c.seen_at > moment).order_by(workers.c.id)
    return database.read(query)
