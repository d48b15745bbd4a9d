"""What a compile gives back."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from tensorkiln.atomic import atomic_output
from tensorkiln.bundle import read_manifest, read_module
from tensorkiln.errors import ArtifactError
from tensorkiln.schema.manifest import Manifest
from tensorkiln.schema.options import EMIT_BY_EXTENSION


@dataclass(frozen=True)
class Artifact:
    content: bytes = field(repr=False)
    emit: str = "bundle"
    job: str | None = None
    cache: str | None = None
    """hit, miss, joined or equivalent."""

    @cached_property
    def manifest(self) -> Manifest:
        if self.emit != "bundle":
            raise ArtifactError(f"only a bundle has a manifest, and this is emit={self.emit!r}")
        return read_manifest(self.content)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write, atomically, the part of the artifact that the file's extension stands for."""
        path = Path(path)
        content = self._content_for(path.suffix.lower())
        with atomic_output(path) as file:
            file.write(content)
        return path

    def _content_for(self, extension: str) -> bytes:
        wanted = EMIT_BY_EXTENSION.get(extension, self.emit)
        if wanted == self.emit:
            return self.content
        if (self.emit, wanted) != ("bundle", "module"):
            raise ArtifactError(f"a {extension} file needs a compile with emit={wanted!r}")
        files = [stage.file for stage in self.manifest.stages]
        if [Path(file).suffix for file in files] != [extension]:
            raise ArtifactError(f"this bundle holds {', '.join(files)}, not one {extension} file")
        return read_module(self.content, self.manifest.stages[0])
