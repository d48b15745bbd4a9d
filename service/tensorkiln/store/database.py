"""Connections and transactions, alike on SQLite and PostgreSQL."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from tensorkiln.settings import Settings
from tensorkiln.store.tables import now

# Without these, a server that vanishes without closing its sockets is waited on for hours.
POSTGRES_TIMEOUTS: dict[str, Any] = {
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 2,
    "tcp_user_timeout": 15_000,
}


class Database:
    def __init__(self, settings: Settings) -> None:
        default = sa.URL.create("sqlite", database=str(settings.data_dir.absolute() / "kiln.db"))
        self.url = sa.make_url(settings.database_url or default)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        if self.is_sqlite:
            self.engine = self._reader = sa.create_engine(self.url, max_overflow=-1)
            sa.event.listen(self.engine, "connect", _configure_sqlite)
        else:
            self.url = self.url.set(drivername="postgresql+psycopg")
            kept = min(5, settings.database_connections)
            self.engine = sa.create_engine(
                self.url,
                pool_pre_ping=True,
                pool_size=kept,
                max_overflow=settings.database_connections - kept,
                connect_args=POSTGRES_TIMEOUTS,
            )
            sa.event.listen(self.engine, "connect", _configure_postgres)
            self._reader = self.engine.execution_options(isolation_level="AUTOCOMMIT")

    def read(self, query: sa.Executable, values: dict[str, Any] | None = None) -> list[Any]:
        with self._reader.connect() as connection:
            return list(connection.execute(query, values))

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """A transaction. On SQLite it excludes all other writers, which stands in for row locks."""
        with self.engine.begin() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        """Reads that all see one moment, take as long as they like, and hold up no writer."""
        with self.engine.begin() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN DEFERRED")
            else:
                connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
                self.allow_pauses(connection)
            yield connection

    def allow_pauses(self, connection: sa.Connection) -> None:
        """For a transaction that does slow work between its statements."""
        if not self.is_sqlite:
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")

    def insert(self, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
        """An insert that has the `on_conflict_*` methods."""
        return sqlite.insert(table) if self.is_sqlite else postgresql.insert(table)

    def time(self, ago: timedelta = timedelta()) -> Any:
        """The database's own clock, in SQL, for times that two machines must agree on."""
        return now() - ago if self.is_sqlite else sa.func.now() - ago


def _configure_sqlite(connection: Any, _: Any) -> None:
    # DBOS opens its own transactions on this engine, and relies on their being immediate.
    connection.isolation_level = "IMMEDIATE"
    for pragma in ("busy_timeout=30000", "journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")


def _configure_postgres(connection: Any, _: Any) -> None:
    # A process that freezes in a transaction must let go of its rows before it is taken for dead.
    connection.execute("SET idle_in_transaction_session_timeout = '8s'")
    connection.commit()
