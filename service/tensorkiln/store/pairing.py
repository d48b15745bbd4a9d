"""Holding a database to its own blob store, which bears a mark that the database names.

A process that is given the wrong store would take every blob for lost.
"""

import secrets

import sqlalchemy as sa

from tensorkiln.errors import ArgumentError
from tensorkiln.store.database import Database
from tensorkiln.store.objects import Objects
from tensorkiln.store.upkeep_tables import facts

_FACT = "blob store"


def pair(database: Database, objects: Objects) -> None:
    """Make the store the database's own, if it has none yet. Refuse any other."""
    if _mark_of(database) is None:
        objects.mark(mark := secrets.token_hex(16))
        with database.write() as connection:
            first = database.insert(facts).values(name=_FACT, value=mark).on_conflict_do_nothing()
            connection.execute(first)
    require_own_store(database, objects)


def require_own_store(database: Database, objects: Objects) -> None:
    if (mark := _mark_of(database)) and not objects.has_mark(mark):
        raise ArgumentError(
            "this is not the blob store that the database has used; name the service's --blob-url "
            "or --data-dir, or, if that store is lost, run `kiln admin verify --adopt`"
        )


def adopt(database: Database, objects: Objects) -> None:
    """Make the store the database's own, whichever was before."""
    if mark := _mark_of(database):
        objects.mark(mark)


def _mark_of(database: Database) -> str | None:
    rows = database.read(sa.select(facts.c.value).where(facts.c.name == _FACT))
    return rows[0].value if rows else None
