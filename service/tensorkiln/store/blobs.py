"""Files by their SHA-256, in a folder or an object store."""

import hashlib
import os
from pathlib import Path
from typing import IO, Protocol

import obstore
from obstore.store import LocalStore, from_url

from tensorkiln.settings import Settings
from tensorkiln.store.spool import CHUNK, IN_MEMORY


class BlobLost(Exception):
    """A blob is missing, or no longer matches its digest."""


class Sink(Protocol):
    def write(self, data: memoryview, /) -> object: ...


class Blobs:
    def __init__(self, settings: Settings) -> None:
        url = settings.blob_url or (settings.data_dir.absolute() / "blobs").as_uri()
        is_local = url.startswith("file:")
        self._store = LocalStore.from_url(url, mkdir=True) if is_local else from_url(url)
        self._folder = self._store.prefix if isinstance(self._store, LocalStore) else None

    def is_quick(self, size: int) -> bool:
        """Whether reading a blob of this size costs less than handing the read to a thread."""
        return self._folder is not None and size <= IN_MEMORY

    def put(self, sha256: str, content: IO[bytes]) -> None:
        """Store durably. Always writes, so that storing a blob again mends a corrupt one."""
        self._store.put(_name(sha256), content, max_concurrency=2)
        if self._folder:
            # obstore renames the file into place, but syncs neither it nor its folders.
            path = self._folder / _name(sha256)
            for each in (path, *path.parents[:3]):
                _fsync(each)

    def fetch(self, sha256: str, sink: Sink) -> None:
        """Copy a blob to `sink`. What was copied is to be trusted only if this returns."""
        digest = hashlib.sha256()
        try:
            for chunk in self._store.get(_name(sha256)).stream(CHUNK):
                digest.update(view := memoryview(chunk))
                sink.write(view)
        except (FileNotFoundError, obstore.exceptions.NotFoundError):
            raise BlobLost(sha256) from None
        if digest.hexdigest() != sha256:
            self._store.delete(_name(sha256))
            raise BlobLost(sha256)

    def has(self, sha256: str) -> bool:
        try:
            self._store.head(_name(sha256))
        except (FileNotFoundError, obstore.exceptions.NotFoundError):
            return False
        return True


def _name(sha256: str) -> str:
    return f"sha256/{sha256[:2]}/{sha256}"


def _fsync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
