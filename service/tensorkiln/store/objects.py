"""Named files in a folder or an object store. It knows nothing of digests."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import IO

from obstore.exceptions import NotFoundError
from obstore.store import LocalStore, ObjectStore, from_url

from tensorkiln.settings import Settings
from tensorkiln.store.spool import CHUNK

_PREFIX = "sha256"
_MARKS = "service"


class Objects:
    def __init__(self, settings: Settings) -> None:
        url = settings.blob_url or (settings.data_dir.absolute() / "blobs").as_uri()
        self._store = _open(url)
        self._folder = self._store.prefix if isinstance(self._store, LocalStore) else None
        self._reserve = settings.min_free_bytes
        self.is_local = self._folder is not None

    def require_room(self, size: int) -> None:
        """Leave some of the disk free, so that a database on it can still record what happens."""
        if self._folder and shutil.disk_usage(self._folder).free - size < self._reserve:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(self._folder))

    def write(self, name: str, content: IO[bytes]) -> None:
        self._write(_path(name), content)

    def mark(self, mark: str) -> None:
        self._write(f"{_MARKS}/{mark}", b"")

    def marks(self) -> set[str]:
        return {each["path"].rpartition("/")[2] for each in self._store.list(_MARKS).collect()}

    def read(self, name: str) -> Iterator[memoryview]:
        """Raises `KeyError` for a name that is not there."""
        try:
            if self._folder:  # obstore reads a file in small steps, several times slower
                with (self._folder / _path(name)).open("rb") as file:
                    while content := file.read(CHUNK):
                        yield memoryview(content)
            else:
                for chunk in self._store.get(_path(name)).stream(CHUNK):
                    yield memoryview(chunk)
        except (FileNotFoundError, NotFoundError):
            raise KeyError(name) from None

    def exists(self, name: str) -> bool:
        with suppress(FileNotFoundError, NotFoundError):
            return bool(self._store.head(_path(name)))
        return False

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError, NotFoundError):
            self._store.delete(_path(name))

    def listing(self) -> Iterator[tuple[str, int]]:
        """Every name, with its size."""
        for page in self._store.list(_PREFIX, chunk_size=1000):
            yield from ((each["path"].rpartition("/")[2], each["size"]) for each in page)

    def remove_partial_writes(self, before: datetime) -> None:
        """obstore stages a local write as `NAME#1`, which a killed process leaves behind."""
        for path in self._folder.glob(f"{_PREFIX}/*/*#*") if self._folder else ():
            with suppress(FileNotFoundError):
                if path.stat().st_mtime < before.timestamp():
                    path.unlink()

    def _write(self, path: str, content: IO[bytes] | bytes) -> None:
        self._store.put(path, content, max_concurrency=2)
        if self._folder:
            # obstore renames the file into place, but syncs neither it nor its folders.
            for each in (Path(path), *Path(path).parents):
                _fsync(self._folder / each)


def _open(url: str) -> ObjectStore:
    if url.startswith("file:"):
        return LocalStore.from_url(url, mkdir=True)
    # By default obstore retries for minutes, yet allows a whole download only 30 s.
    return from_url(
        url,
        client_options={
            "connect_timeout": "3s",
            "read_timeout": "30s",
            "timeout": "1h",
            # Given any client option, obstore drops those that it read from the environment.
            "allow_http": os.environ.get("AWS_ALLOW_HTTP", "").lower() in ("1", "true"),
        },
        retry_config={"max_retries": 3, "retry_timeout": timedelta(seconds=5)},
    )


def _path(name: str) -> str:
    return f"{_PREFIX}/{name[:2]}/{name}"


def _fsync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
