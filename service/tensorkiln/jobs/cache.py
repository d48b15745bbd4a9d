"""Finished builds, by key."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from tensorkiln.jobs.identity import new_id
from tensorkiln.jobs.keys import PIECE_PREFIX, STAGE_PREFIX, queue_for
from tensorkiln.schema.build import BuildResult, BuildSpec, BuiltFile
from tensorkiln.schema.target import Target
from tensorkiln.store.storage import Storage
from tensorkiln.store.tables import builds, cache_entries, now
from tensorkiln.store.upkeep_tables import blobs

TOPIC = "cache"
_IS_STAGE = cache_entries.c.key.startswith(STAGE_PREFIX)
_IS_PIECE = cache_entries.c.key.startswith(PIECE_PREFIX)


@dataclass(frozen=True)
class Entry:
    build_id: str
    job_id: str | None
    result: BuildResult


class Cache:
    def __init__(self, storage: Storage) -> None:
        self._database, self._bus = storage.database, storage.bus
        self._blobs = storage.blobs

    def find(self, key: str, builders: frozenset[str]) -> Entry | None:
        rows = self._database.read(
            sa.select(cache_entries.c.build_id, cache_entries.c.job_id, builds.c.result)
            .join_from(cache_entries, builds)
            .where(cache_entries.c.key == key, cache_entries.c.builder.in_(builders))
            .order_by(cache_entries.c.build_id.desc())
        )
        if not rows:
            return None
        result = BuildResult.model_validate(rows[0].result)
        # The caller may answer from this entry for a minute without asking again.
        self._blobs.keep([file.sha256 for file in result.files])
        return Entry(rows[0].build_id, rows[0].job_id, result)

    def find_files(self, keys: Collection[str], builder: str) -> dict[BuiltFile, list[str]]:
        """For results of one file, each with those of the keys that lead to it."""
        entries = self._database.read(
            sa.select(*cache_entries.c["key", "build_id"]).where(
                cache_entries.c.key.in_(keys), cache_entries.c.builder == builder
            )
        )
        if not entries:
            return {}
        named = builds.c.id.in_({build_id for _, build_id in entries})
        results = self._database.read(sa.select(*builds.c["id", "result"]).where(named))
        files = {id_: BuiltFile.model_validate(result["files"][0]) for id_, result in results}
        found: dict[BuiltFile, list[str]] = {}
        for key, build_id in entries:
            if build_id in files:
                found.setdefault(files[build_id], []).append(key)
        return found

    def add(
        self, project: str, keys: Sequence[str], builder: str, spec: BuildSpec, result: BuildResult
    ) -> None:
        """Record a result that was made within another build, as a finished build with no job."""
        entry = {"build_id": new_id(), "job_id": None, "used_at": now()}
        build = builds.insert().values(
            id=entry["build_id"],
            project=project,
            key=keys[0],
            spec=spec.stored(),
            queue=queue_for(spec.target, None),
            priority=0,
            state="succeeded",
            attempts=1,
            result=result.model_dump(mode="json"),
            queued_at=now(),
            finished_at=now(),
        )
        with self._database.write() as connection:
            connection.execute(build)
            connection.execute(
                self._database.insert(cache_entries).on_conflict_do_update(
                    index_elements=["key", "builder"], set_=entry
                ),
                # In order, so that two workers that share keys cannot wait on each other.
                [{"key": key, "builder": builder, **entry} for key in sorted(keys)],
            )

    def forget(self, key: str) -> None:
        with self._database.write() as connection:
            connection.execute(cache_entries.delete().where(cache_entries.c.key == key))
        self._bus.publish(TOPIC)

    def purge(self, is_unwanted: Callable[[BuildSpec, BuildResult], bool]) -> int:
        """Forget every entry whose build is unwanted, and return how many results there were."""
        self._purge(_IS_PIECE, is_unwanted)
        return self._purge(~_IS_PIECE, is_unwanted)

    def purge_target(self, target: Target) -> int:
        """With the composites that contain it, and the stages and pieces that would remake it."""
        whole, parts = target.effective.config, [part.effective.config for part in target.parts]

        def has_target(spec: BuildSpec, _: BuildResult) -> bool:
            return any(each.effective.config == whole for each in (spec.target, *spec.target.parts))

        def is_for_part(spec: BuildSpec, _: BuildResult) -> bool:
            return spec.target.effective.config in parts

        self._purge(_IS_PIECE, is_for_part)
        is_whole = ~_IS_STAGE & ~_IS_PIECE
        return self._purge(_IS_STAGE, is_for_part) + self._purge(is_whole, has_target)

    def _purge(self, among: Any, is_unwanted: Callable[[BuildSpec, BuildResult], bool]) -> int:
        purged = 0
        for page in self._pages(among):
            purged += self._remove(
                [
                    id_
                    for id_, spec, built in page
                    if is_unwanted(BuildSpec.model_validate(spec), built)
                ]
            )
        return purged

    def forget_evicted(self, unused_since: datetime) -> None:
        """Otherwise an entry is found to have lost its blobs only when it is asked for."""
        for page in self._pages(cache_entries.c.used_at < unused_since):
            files = {id_: {file.sha256 for file in result.files} for id_, _, result in page}
            asked = sa.select(blobs.c.sha256).where(
                blobs.c.sha256.in_(set().union(*files.values()))
            )
            stored = {row.sha256 for row in self._database.read(asked)}
            self._remove([build_id for build_id in files if not files[build_id] <= stored])

    def _pages(self, condition: Any) -> Iterator[list[tuple[str, Any, Any]]]:
        query = (
            sa.select(*builds.c["id", "spec", "result"])
            .join_from(cache_entries, builds)
            .where(condition)
            .order_by(cache_entries.c.build_id)
            .limit(200)
        )
        after = ""
        while rows := self._database.read(query.where(cache_entries.c.build_id > after)):
            yield [(id_, spec, BuildResult.model_validate(result)) for id_, spec, result in rows]
            after = rows[-1].id

    def _remove(self, build_ids: list[str]) -> int:
        if build_ids:
            with self._database.write() as connection:
                named = cache_entries.c.build_id.in_(build_ids)
                connection.execute(cache_entries.delete().where(named))
            self._bus.publish(TOPIC)
        return len(build_ids)

    def mark_used(self, keys: Collection[str]) -> None:
        with self._database.write() as connection:
            connection.execute(
                cache_entries.update().where(cache_entries.c.key == sa.bindparam("used")),
                [{"used": key, "used_at": now()} for key in sorted(keys)],
            )
