"""A program as the caller gave it: a path, text or bytes."""

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from tensorkiln.errors import ArgumentError


@runtime_checkable
class Printable(Protocol):
    """A program in memory, such as a `tensorkiln.relay.Module`."""

    def astext(self) -> str: ...


FileLike = bytes | str | os.PathLike[str]
"""A file's content as bytes, or its path."""
SourceLike = str | bytes | os.PathLike[str] | Printable
Sources = SourceLike | Sequence[SourceLike]


@dataclass(frozen=True)
class Upload:
    name: str
    content: bytes | Path

    @cached_property
    def size(self) -> int:
        return len(self.content) if isinstance(self.content, bytes) else self.content.stat().st_size

    @cached_property
    def sha256(self) -> str:
        digest = hashlib.sha256()
        for chunk in self.chunks():
            digest.update(chunk)
        return digest.hexdigest()

    def chunks(self) -> Iterator[bytes]:
        if isinstance(self.content, bytes):
            yield self.content
            return
        with self.content.open("rb") as file:
            yield from iter(lambda: file.read(1 << 20), b"")


def uploads_of(sources: Sources) -> list[Upload]:
    return [_upload(s) for s in (sources if isinstance(sources, list | tuple) else [sources])]


def split_attachments(options: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Upload]]:
    """Part the options that are files from those that are values."""
    files = {
        name: _upload(value if isinstance(value, bytes) else Path(value))
        for name, value in options.items()
        if name in ("weights", "inputs")
    }
    return {name: value for name, value in options.items() if name not in files}, files


def _upload(source: object) -> Upload:
    if isinstance(source, Printable):
        source = source.astext().encode()
    if isinstance(source, os.PathLike):
        path = Path(source)
        # A pipe, such as /dev/stdin, can be read only once.
        return Upload(str(path), path if path.is_file() else path.read_bytes())
    if isinstance(source, bytes):
        return Upload("source", source)
    if not isinstance(source, str):
        raise ArgumentError(f"a source is a Path, text or bytes, not {type(source).__name__}")
    if source.endswith((".hlo", ".mlir", ".relay", ".txt")) and "\n" not in source:
        raise ArgumentError(f"a str is a program's text; for a file, pass Path({source!r})")
    return Upload("source", source.encode())
