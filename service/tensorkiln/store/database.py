"""Connections and transactions, alike on SQLite and PostgreSQL."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from tensorkiln.settings import Settings


class Database:
    def __init__(self, settings: Settings) -> None:
        default = sa.URL.create("sqlite", database=str(settings.data_dir.absolute() / "kiln.db"))
        self.url = sa.make_url(settings.database_url or default)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        if self.is_sqlite:
            self.engine = sa.create_engine(self.url, max_overflow=-1)
            sa.event.listen(self.engine, "connect", _configure_sqlite)
        else:
            self.url = self.url.set(drivername="postgresql+psycopg")
            self.engine = sa.create_engine(
                self.url, pool_pre_ping=True, max_overflow=15, connect_args={"connect_timeout": 5}
            )

    def read(self, query: sa.Executable) -> list[Any]:
        with self.engine.connect() as connection:
            return list(connection.execute(query))

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """A transaction. On SQLite it excludes all other writers, which stands in for row locks."""
        with self.engine.begin() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def insert(self, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
        """An insert that has the `on_conflict_*` methods."""
        return sqlite.insert(table) if self.is_sqlite else postgresql.insert(table)


def _configure_sqlite(connection: Any, _: Any) -> None:
    # DBOS opens its own transactions on this engine, and relies on their being immediate.
    connection.isolation_level = "IMMEDIATE"
    for pragma in ("busy_timeout=30000", "journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")
