"""The `.kiln` file: a zip of `manifest.json` and one module per stage."""

import hashlib
import io
import json
import shutil
import zipfile
from collections.abc import Mapping
from types import SimpleNamespace
from typing import IO, cast

from tensorkiln.errors import ArtifactError, IntegrityError
from tensorkiln.schema.manifest import FORMAT_VERSION, Manifest, Stage

MANIFEST = "manifest.json"


def is_bundle(content: bytes) -> bool:
    """Told by the first member's name, because a `.vmfb` is a zip too."""
    return content.startswith(b"PK\x03\x04") and content.startswith(MANIFEST.encode(), 30)


def write_bundle(out: IO[bytes], manifest: Manifest, modules: Mapping[str, IO[bytes]]) -> None:
    """The same manifest and modules always give the same bytes."""
    # zipfile lays out a file that can seek differently from a stream, so it always gets a stream.
    stream = cast(IO[bytes], SimpleNamespace(write=out.write, flush=out.flush))
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(_entry(MANIFEST), manifest.model_dump_json(indent=2))
        for stage in manifest.stages:
            with archive.open(_entry(stage.file, stage.size), "w") as member:
                shutil.copyfileobj(modules[stage.file], member)


def _entry(name: str, size: int = 0) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name)
    entry.create_system, entry.external_attr, entry.file_size = 3, 0o644 << 16, size
    return entry


def read_manifest(bundle: bytes) -> Manifest:
    try:
        fields = json.loads(_member(bundle, MANIFEST))
        if fields["format_version"] > FORMAT_VERSION:
            raise ArtifactError(
                f"this bundle has format version {fields['format_version']}, "
                f"and this TensorKiln reads up to {FORMAT_VERSION}; upgrade it"
            )
        return Manifest.model_validate(fields)
    except (ValueError, KeyError, TypeError) as error:
        raise ArtifactError(f"the bundle's manifest is damaged: {error}") from None


def read_module(bundle: bytes, stage: Stage) -> bytes:
    module = _member(bundle, stage.file)
    if hashlib.sha256(module).hexdigest() != stage.sha256:
        raise IntegrityError(f"{stage.file} in the bundle does not match its digest")
    return module


def _member(bundle: bytes, name: str) -> bytes:
    try:
        with zipfile.ZipFile(io.BytesIO(bundle)) as archive:
            return archive.read(name)
    except (zipfile.BadZipFile, KeyError) as error:
        raise ArtifactError(f"not a whole .kiln bundle: {error.args[0]}") from None
