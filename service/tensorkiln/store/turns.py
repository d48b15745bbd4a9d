"""Rules that span rows, and so cannot be constraints, are kept by writers taking turns."""

import zlib

import sqlalchemy as sa


def take_turn(connection: sa.Connection, subject: str) -> None:
    """Wait for, and exclude until commit, other transactions on `subject`. SQLite always does."""
    if connection.dialect.name == "postgresql":
        key = sa.cast(zlib.crc32(subject.encode()), sa.BigInteger)
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(key)))
