"""Holding a database to its own blob store, which bears a mark that the database names.

A process that is given the wrong store would take every blob for lost, and one that is given the
wrong database would evict another service's.
"""

import secrets

import sqlalchemy as sa

from tensorkiln.errors import ArgumentError
from tensorkiln.store.database import Database
from tensorkiln.store.objects import Objects
from tensorkiln.store.turns import take_turn
from tensorkiln.store.upkeep_tables import facts

_FACT = "blob store"
_MARK = sa.select(facts.c.value).where(facts.c.name == _FACT)


def pair(database: Database, objects: Objects) -> None:
    """Make the store the database's own, if neither has another. Refuse any but its own."""
    if _mark_of(database) is None:
        with database.write() as connection:
            take_turn(connection, _FACT)
            if connection.scalar(_MARK) is None and not objects.marks():
                _mark(connection, objects)
    require_own_store(database, objects)


def require_own_store(database: Database, objects: Objects) -> None:
    mark, marks = _mark_of(database), objects.marks()
    if (mark or marks) and mark not in marks:
        raise ArgumentError(
            "this database and this blob store have not been used together; name the service's "
            "--database-url, --blob-url and --data-dir or, if one of the two is lost, "
            "run `kiln admin verify --adopt`"
        )


def adopt(database: Database, objects: Objects) -> None:
    """Make the store the database's own, whatever either had before."""
    with database.write() as connection:
        take_turn(connection, _FACT)
        _mark(connection, objects)


def _mark(connection: sa.Connection, objects: Objects) -> None:
    if (mark := connection.scalar(_MARK)) is None:
        mark = secrets.token_hex(16)
        connection.execute(facts.insert().values(name=_FACT, value=mark))
    objects.mark(mark)


def _mark_of(database: Database) -> str | None:
    rows = database.read(_MARK)
    return rows[0].value if rows else None
