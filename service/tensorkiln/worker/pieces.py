"""The worker's side of a child's shelf. Pieces are cached as results are, for one project each."""

import hashlib
import os
import re
import shutil
import zipfile
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from io import BufferedReader
from pathlib import Path
from typing import IO, cast

from tensorkiln.jobs.cache import Cache
from tensorkiln.jobs.keys import builder_of, piece_key
from tensorkiln.schema.build import BuildResult, BuildSpec, BuiltFile
from tensorkiln.store.blobs import BlobLost
from tensorkiln.store.storage import Storage
from tensorkiln.worker.sandbox.exchange import KEPT, KEY
from tensorkiln.worker.sandbox.launcher import open_result

_PACK = "pieces.zip"
# A larger piece is a blob of its own: it is often the artifact itself, and is then stored once.
_MOST_PACKED_BYTES = 4 << 20


class Pieces:
    def __init__(self, storage: Storage, project: str, spec: BuildSpec) -> None:
        self._storage, self._cache = storage, Cache(storage)
        self._project, self._spec = project, spec

    def lend(self, keys: Collection[str]) -> Iterator[tuple[str, IO[bytes]]]:
        """Those that are stored, and whole. Each file is open until the next is asked for."""
        asked = {self._key(key): key for key in keys}
        for file, stored in self._cache.find_files(asked, builder_of(self._spec.target)).items():
            with suppress(BlobLost), closing(self._storage.spool()) as content:
                self._storage.blobs.fetch(file.sha256, content)
                if file.name != _PACK:
                    yield asked[stored[0]], content.rewound()
                    continue
                with zipfile.ZipFile(content.rewound()) as pack:
                    yield from ((asked[key], pack.open(asked[key])) for key in stored)

    def store(self, folder: Path, result: BuildResult) -> None:
        """Those that a child kept in `folder` on its way to `result`."""
        with closing(self._storage.spool()) as content:
            with zipfile.ZipFile(cast(IO[bytes], content), "w") as pack:
                for path in sorted(folder.glob(f"{KEPT}*")):
                    if re.fullmatch(KEY, key := path.name.removeprefix(KEPT)):
                        with open_result(folder, path.name) as file:
                            if path.lstat().st_size > _MOST_PACKED_BYTES:
                                self._add("piece", file, [key], result)
                            else:
                                with pack.open(key, "w") as member:
                                    shutil.copyfileobj(file, member)
            if pack.namelist():
                self._add(_PACK, content.rewound(), pack.namelist(), result)

    def _key(self, key: str) -> str:
        return piece_key(self._project, self._spec.target, key)

    def _add(self, name: str, content: IO[bytes], keys: list[str], result: BuildResult) -> None:
        sha256 = hashlib.file_digest(cast(BufferedReader, content), "sha256").hexdigest()
        file = BuiltFile(name=name, sha256=sha256, size=content.seek(0, os.SEEK_END))
        self._storage.blobs.put(sha256, content)
        self._cache.add(
            self._project,
            [self._key(key) for key in keys],
            builder_of(self._spec.target),
            self._spec,
            BuildResult(files=[file], signature=result.signature, compiler=result.compiler),
        )
