"""Artifacts, checked against their digests before the first byte is sent."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import IO, cast

from fastapi import Request, Response
from fastapi.responses import StreamingResponse

from tensorkiln.api.problems import problem_response
from tensorkiln.bundle import write_bundle
from tensorkiln.schema.build import BuildResult, BuiltFile, Labels
from tensorkiln.schema.problem import fault
from tensorkiln.store.spool import CHUNK, Spool
from tensorkiln.store.storage import Storage

_TEXT = "text/plain; charset=utf-8"
_MEDIA_TYPES = {
    "module": "application/octet-stream",
    "bundle": "application/zip",
    "manifest": "application/json",
    "stablehlo": _TEXT,
    "asm": _TEXT,
}


@dataclass(frozen=True)
class Download:
    content: Spool
    media_type: str
    filename: str


async def assemble(storage: Storage, name: str, result: BuildResult, labels: Labels) -> Download:
    """Make one request's artifact from a build's files. Raises `BlobLost`."""
    if storage.blobs.is_quick(sum(file.size for file in result.files)):
        return _assemble(storage, name, result, labels)
    return await asyncio.to_thread(_assemble, storage, name, result, labels)


def _assemble(storage: Storage, name: str, result: BuildResult, labels: Labels) -> Download:
    if name == "manifest":
        content, extension = storage.spool(), ".json"
        content.write(labels.manifest(result).model_dump_json(indent=2).encode())
    elif name == "bundle":
        content, extension = storage.spool(), ".kiln"
        with ExitStack() as stack:
            modules = {
                file.name: stack.enter_context(closing(_fetch(storage, file))).rewound()
                for file in result.files
            }
            write_bundle(cast(IO[bytes], content), labels.manifest(result), modules)
    else:
        content = _fetch(storage, result.only_file())
        extension = PurePosixPath(result.files[0].name).suffix
    stem = re.sub(r"[^A-Za-z0-9_-]", "_", PurePosixPath(labels.filenames[0]).stem)[:80]
    return Download(content, _MEDIA_TYPES[name], f"{stem or 'main'}{extension}")


def _fetch(storage: Storage, file: BuiltFile) -> Spool:
    content = storage.spool()
    storage.blobs.fetch(file.sha256, content)
    return content


def respond(request: Request, download: Download, headers: dict[str, str]) -> Response:
    content, etag = download.content, f'"{download.content.sha256}"'
    headers = headers | {
        "ETag": etag,
        "Content-Disposition": f'attachment; filename="{download.filename}"',
        "X-Content-Type-Options": "nosniff",
    }
    status, span = 200, range(content.size)
    if request.method == "GET":
        headers["Accept-Ranges"] = "bytes"
        held = request.headers.get("if-none-match", "")
        if held == "*" or etag in held:
            content.close()
            return Response(status_code=304, headers=headers)
        asked = _asked_range(request, etag, content.size)
        if asked:
            status, span = 206, asked
            headers["Content-Range"] = f"bytes {span.start}-{span.stop - 1}/{content.size}"
        elif asked is not None:
            content.close()
            beyond = fault("range_not_satisfiable", f"the artifact has {content.size} bytes")
            refusal = problem_response(request, beyond.problem)
            refusal.headers["Content-Range"] = f"bytes */{content.size}"
            return refusal
    if content.is_small:
        body = content.read()[span.start : span.stop]
        return Response(body, status, headers, download.media_type)
    headers["Content-Length"] = str(len(span))
    return StreamingResponse(_chunks(content, span), status, headers, download.media_type)


def _asked_range(request: Request, etag: str, size: int) -> range | None:
    """A single byte range, if one applies. HTTP lets a server ignore any other kind."""
    asked = re.fullmatch(r"bytes=([0-9]{0,18})-([0-9]{0,18})", request.headers.get("range", ""))
    if not asked or not any(asked.groups()) or request.headers.get("if-range", etag) != etag:
        return None
    first, last = asked.groups()
    if not first:
        return range(max(0, size - int(last)), size)
    return range(int(first), min(size, int(last) + 1) if last else size)


def _chunks(content: Spool, span: range) -> Iterator[bytes]:
    with closing(content):
        file = content.rewound()
        file.seek(span.start)
        for offset in span[::CHUNK]:
            yield file.read(min(CHUNK, span.stop - offset))
