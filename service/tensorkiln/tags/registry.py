"""Tags, as an append-only history of revisions."""

from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from tensorkiln.schema.problem import Fault, fault, suggestion
from tensorkiln.schema.tag import Tag
from tensorkiln.schema.target import Target
from tensorkiln.schema.target_kinds import build_target
from tensorkiln.store.storage import Storage
from tensorkiln.store.tables import now, tag_revisions
from tensorkiln.tags.catalogue import BUILT_IN
from tensorkiln.tags.names import is_name, split_pin

TOPIC = "tags"
_later = tag_revisions.alias("later")
_CURRENT = tag_revisions.select().where(
    tag_revisions.c.config.is_not(None),
    ~sa.exists().where(
        _later.c.name == tag_revisions.c.name, _later.c.revision > tag_revisions.c.revision
    ),
)


class Registry:
    def __init__(self, storage: Storage) -> None:
        self._database, self._bus = storage.database, storage.bus

    def seed(self) -> None:
        """Add the built-in tags. A name with any history has a revision 1, and is left alone."""
        rows = [
            _row(name, 1, build_target(config), "built-in") for name, config in BUILT_IN.items()
        ]
        with self._database.write() as connection:
            connection.execute(self._database.insert(tag_revisions).on_conflict_do_nothing(), rows)

    def find(self, name: str) -> Tag | None:
        return self._first(_CURRENT, name)

    def resolve(self, reference: str) -> Tag:
        """The tag that `name` or `name@3` stands for."""
        name, pin = split_pin(reference)
        if pin is None:
            tag = self.find(name)
        else:
            tag = self._first(tag_revisions.select().where(tag_revisions.c.revision == pin), name)
        if tag is None or tag.config is None:
            raise self._unknown(name, pin)
        return tag

    def page(self, after: str | None, limit: int) -> list[Tag]:
        query = _CURRENT.order_by(tag_revisions.c.name).limit(limit)
        return self._tags(query.where(tag_revisions.c.name > after) if after else query)

    def history(self, name: str, before: int | None, limit: int) -> list[Tag]:
        """Newest first."""
        if not self._first(tag_revisions.select(), name):
            raise self._unknown(name)
        query = _newest_first(name).limit(limit)
        return self._tags(query.where(tag_revisions.c.revision < before) if before else query)

    def register(
        self, targets: Mapping[str, Target], author: str, override: bool
    ) -> list[tuple[Tag, bool]]:
        """Store all of the targets or none. Each tag comes back with whether its name was free."""
        with self._database.write() as connection:
            stored = [
                self._append(connection, name, targets[name], author, override)
                for name in sorted(targets)  # one lock order for all
            ]
        self._bus.publish(TOPIC)
        return stored

    def delete(self, name: str, author: str) -> None:
        with self._database.write() as connection:
            self._append(connection, name, None, author, override=True)
        self._bus.publish(TOPIC)

    def _append(
        self,
        connection: sa.Connection,
        name: str,
        target: Target | None,
        author: str,
        override: bool,
    ) -> tuple[Tag, bool]:
        while True:
            last = connection.execute(_newest_first(name).limit(1)).first()
            is_free = last is None or last.config is None
            if target is None and is_free:
                raise self._unknown(name)
            if not is_free and not override:
                raise taken(name)
            if last and target and last.config == target.config:
                return Tag(**last._mapping), False
            row = _row(name, last.revision + 1 if last else 1, target, author)
            insert = self._database.insert(tag_revisions).values(row).on_conflict_do_nothing()
            # Of two writers that saw the same last revision, the primary key lets one through.
            if connection.execute(insert.returning(tag_revisions.c.name)).first():
                return Tag(**row), is_free

    def _first(self, query: sa.Select[Any], name: str) -> Tag | None:
        named = query.where(tag_revisions.c.name == name).limit(1)
        return next(iter(self._tags(named)), None) if is_name(name) else None

    def _tags(self, query: sa.Select[Any]) -> list[Tag]:
        return [Tag(**row._mapping) for row in self._database.read(query)]

    def _unknown(self, name: str, pin: int | None = None) -> Fault:
        if pin is not None:
            return fault("unknown_tag", f"tag {name[:200]!r} has no config at revision {pin}")
        rows = self._database.read(_CURRENT.with_only_columns(tag_revisions.c.name))
        near = suggestion(name, (row.name for row in rows))
        return fault("unknown_tag", f"there is no tag {name[:200]!r}{near}")


def taken(name: str) -> Fault:
    return fault("tag_exists", f"tag {name!r} already exists; pass override to replace it")


def _newest_first(name: str) -> sa.Select[Any]:
    query = tag_revisions.select().where(tag_revisions.c.name == name)
    return query.order_by(tag_revisions.c.revision.desc())


def _row(name: str, revision: int, target: Target | None, author: str) -> dict[str, Any]:
    config = target.config if target else None
    return {
        "name": name,
        "revision": revision,
        "config": config,
        "author": author,
        "created_at": now(),
    }
