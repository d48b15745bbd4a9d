"""Finished builds, by key."""

from collections.abc import Collection
from dataclasses import dataclass

import sqlalchemy as sa

from tensorkiln.schema.build import BuildResult
from tensorkiln.store.storage import Storage
from tensorkiln.store.tables import builds, cache_entries, now

TOPIC = "cache"


@dataclass(frozen=True)
class Entry:
    build_id: str
    job_id: str | None
    result: BuildResult


class Cache:
    def __init__(self, storage: Storage) -> None:
        self._database, self._bus = storage.database, storage.bus

    def find(self, key: str, builders: frozenset[str]) -> Entry | None:
        rows = self._database.read(
            sa.select(cache_entries.c.build_id, cache_entries.c.job_id, builds.c.result)
            .join_from(cache_entries, builds)
            .where(cache_entries.c.key == key, cache_entries.c.builder.in_(builders))
            .order_by(cache_entries.c.build_id.desc())
        )
        if not rows:
            return None
        return Entry(rows[0].build_id, rows[0].job_id, BuildResult.model_validate(rows[0].result))

    def forget(self, key: str) -> None:
        with self._database.write() as connection:
            connection.execute(cache_entries.delete().where(cache_entries.c.key == key))
        self._bus.publish(TOPIC)

    def mark_used(self, keys: Collection[str]) -> None:
        with self._database.write() as connection:
            connection.execute(
                cache_entries.update().where(cache_entries.c.key == sa.bindparam("used")),
                [{"used": key, "used_at": now()} for key in sorted(keys)],
            )
