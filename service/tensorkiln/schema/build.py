"""A build: the compile that every job with one cache key shares.

A `BuildSpec` holds all that shapes the bytes and nothing else. What differs between requests that
share a build, such as file names and the tag's name, is in `Labels`.
"""

from collections.abc import Sequence
from typing import Any, Literal, Self

from tensorkiln.schema.diagnostic import Diagnostic, with_filenames
from tensorkiln.schema.formats import Format
from tensorkiln.schema.manifest import (
    CompilerVersions,
    Manifest,
    NamedSource,
    ResolvedTarget,
    Stage,
)
from tensorkiln.schema.model import Input, Record, Sha256
from tensorkiln.schema.options import Emit, Options
from tensorkiln.schema.signature import Signature
from tensorkiln.schema.target import Target

Product = Literal["module", "stablehlo", "asm"]


class SourceRef(Record):
    sha256: Sha256
    format: Format


class BuildOptions(Input):
    """The fields of `Options` that shape the bytes."""

    entry: str | None = None


class BuildSpec(Input):
    format_version: Literal[1] = 1
    sources: list[SourceRef]
    target: Target
    product: Product = "module"
    options: BuildOptions = BuildOptions()

    @classmethod
    def of(cls, sources: Sequence[SourceRef], target: Target, options: Options) -> Self:
        shaping = {name: getattr(options, name) for name in BuildOptions.model_fields}
        return cls(
            sources=list(sources),
            target=target,
            product="module" if options.emit == "bundle" else options.emit,
            options=BuildOptions(**shaping),
        )

    def stored(self) -> dict[str, Any]:
        """As JSON without defaults, so that a new option changes no older spec."""
        return self.model_dump(mode="json", exclude_defaults=True) | {"format_version": 1}


class BuiltFile(Record):
    name: str
    sha256: Sha256
    size: int


class BuildResult(Record):
    format_version: int = 1
    files: list[BuiltFile]
    signature: Signature
    compiler: CompilerVersions
    stages: list[Stage] = []
    notes: list[Diagnostic] = []
    seconds: dict[str, float] = {}
    """By compile stage."""


class Labels(Record):
    sources: list[NamedSource]
    target: ResolvedTarget
    emit: Emit
    options: dict[str, Any] = {}

    @classmethod
    def of(cls, spec: BuildSpec, names: Sequence[str], target: ResolvedTarget, emit: Emit) -> Self:
        sources = [
            NamedSource(name=name, sha256=source.sha256, format=source.format)
            for name, source in zip(names, spec.sources, strict=True)
        ]
        options = spec.options.model_dump(mode="json", exclude_defaults=True)
        return cls(sources=sources, target=target, emit=emit, options=options)

    @property
    def filenames(self) -> list[str]:
        return [source.name for source in self.sources]

    def manifest(self, result: BuildResult) -> Manifest:
        return Manifest(
            signature=result.signature,
            target=self.target,
            sources=self.sources,
            options=self.options,
            compiler=result.compiler,
            stages=result.stages,
            notes=with_filenames(result.notes, self.filenames),
        )
