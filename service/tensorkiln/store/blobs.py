"""Files by their SHA-256, with a record of each one's size and last use."""

import hashlib
import os
from collections.abc import Collection
from datetime import timedelta
from typing import IO, Protocol

import sqlalchemy as sa

from tensorkiln.settings import Settings
from tensorkiln.store.database import Database
from tensorkiln.store.objects import Objects
from tensorkiln.store.outage import outage_fault
from tensorkiln.store.spool import IN_MEMORY
from tensorkiln.store.tables import now
from tensorkiln.store.upkeep_tables import blobs


class BlobLost(Exception):
    """A blob is missing, or no longer matches its digest."""


class Sink(Protocol):
    def write(self, data: memoryview, /) -> object: ...


class Blobs:
    def __init__(self, settings: Settings, database: Database) -> None:
        self.objects = Objects(settings)
        self._database = database
        self._grace = timedelta(seconds=settings.eviction_grace)
        self._fetched: set[str] = set()

    def is_quick(self, size: int) -> bool:
        """Whether reading a blob of this size costs less than handing the read to a thread."""
        return self.objects.is_local and size <= IN_MEMORY

    def put(self, sha256: str, content: IO[bytes]) -> None:
        """Store durably. Always writes, so that storing a blob again mends a corrupt one."""
        size = content.seek(0, os.SEEK_END)
        content.seek(0)
        self.objects.require_room(size)
        # The row goes first: no bytes go uncounted, and an eviction under way ends before we write.
        self.record(sha256, size)
        self.objects.write(sha256, content)
        # A verification meanwhile finds a row with no bytes, and strikes it unless it has changed.
        self.record(sha256, size)

    def record(self, sha256: str, size: int) -> None:
        row = {"size": size, "used_at": now()}
        with self._database.write() as connection:
            connection.execute(
                self._database.insert(blobs)
                .values(sha256=sha256, **row)
                .on_conflict_do_update(index_elements=["sha256"], set_=row)
            )

    def fetch(self, sha256: str, sink: Sink, *, is_use: bool = True) -> None:
        """Copy a blob to `sink`. What was copied is to be trusted only if this returns."""
        digest = hashlib.sha256()
        try:
            for chunk in self.objects.read(sha256):
                digest.update(chunk)
                sink.write(chunk)
        except KeyError:
            raise BlobLost(sha256) from None
        if digest.hexdigest() != sha256:
            self.objects.delete(sha256)
            raise BlobLost(sha256)
        if is_use:
            self._fetched.add(sha256)

    def has(self, sha256: str) -> bool:
        """A blob that is said to be there is kept for a while."""
        self.keep([sha256])
        return self.objects.exists(sha256)

    def keep(self, digests: Collection[str]) -> None:
        """Hold off eviction for most of the grace period. It writes only for a cold blob."""
        cold = sa.select(blobs.c.sha256).where(
            blobs.c.sha256.in_(digests), blobs.c.used_at < now() - self._grace / 4
        )
        try:
            self._touch([row.sha256 for row in self._database.read(cold)])
        except sa.exc.OperationalError as error:
            # What is stored can still be read from a full disk.
            if not (outage := outage_fault(error)) or outage.problem.status != 507:
                raise

    def write_uses(self) -> None:
        """Record, in one batch, which blobs were fetched since the last call."""
        self._touch([self._fetched.pop() for _ in range(len(self._fetched))])

    def usage(self) -> tuple[int, int]:
        """How many blobs there are, and their bytes."""
        [(count, size)] = self._database.read(sa.select(sa.func.count(), sa.func.sum(blobs.c.size)))
        return count, int(size or 0)

    def _touch(self, digests: Collection[str]) -> None:
        if digests:
            with self._database.write() as connection:
                connection.execute(
                    blobs.update().where(blobs.c.sha256 == sa.bindparam("used")),
                    [{"used": digest, "used_at": now()} for digest in sorted(digests)],
                )
