"""A build: the compile that every job with one cache key shares.

A `BuildSpec` holds all that shapes the bytes and nothing else. What differs between requests that
share a build, such as file names and the tag's name, is in `Labels`.
"""

from collections.abc import Mapping, Sequence
from pathlib import PureWindowsPath
from typing import Any, Literal, Self

from tensorkiln.schema.composite import COMPOSITE
from tensorkiln.schema.diagnostic import Diagnostic, source_slot, with_filenames
from tensorkiln.schema.formats import Format
from tensorkiln.schema.manifest import (
    CompilerVersions,
    Manifest,
    NamedSource,
    ResolvedTarget,
    Stage,
    Verification,
)
from tensorkiln.schema.model import Input, Record, Sha256
from tensorkiln.schema.nesting import Nesting
from tensorkiln.schema.options import Attachment, Emit, Optimize, Options
from tensorkiln.schema.plan import DraftStage, Plan
from tensorkiln.schema.problem import fault
from tensorkiln.schema.signature import Signature
from tensorkiln.schema.target import Target

Product = Literal["module", "stablehlo", "asm", "static"]


class SourceRef(Record):
    sha256: Sha256
    format: Format


class BuildOptions(Input):
    """The fields of `Options` that shape the bytes."""

    entry: str | None = None
    shapes: dict[str, list[int]] = {}
    symbol: str | None = None
    redefine: bool = False
    verify: bool = False
    optimize: Optimize = "default"


class BuildSpec(Input):
    format_version: Literal[1] = 1
    sources: list[SourceRef]
    target: Target
    product: Product = "module"
    options: BuildOptions = BuildOptions()
    attachments: dict[Attachment, Sha256] = {}

    @classmethod
    def of(
        cls,
        sources: Sequence[SourceRef],
        target: Target,
        options: Options,
        attachments: Mapping[Attachment, str],
    ) -> Self:
        """Refuses parts and options that do not go together."""
        if {source.format for source in sources} != {"relay"}:
            if len(sources) > 1:
                raise fault("invalid_request", "only Relay sources can be linked together")
            if "weights" in attachments or options.redefine:
                raise fault("invalid_request", "weights and redefine apply only to Relay")
        if "inputs" in attachments and not (options.verify or options.optimize == "tune"):
            raise fault("invalid_request", "inputs are used only with verify=true or optimize=tune")
        if "inputs" in attachments and target.kind == COMPOSITE:
            raise fault("invalid_request", "a composite target's stages take no inputs")
        if options.optimize != "default" and options.emit == "stablehlo":
            raise fault("invalid_request", "optimize is for the back end, which stablehlo precedes")
        if options.verify and options.emit not in ("module", "bundle"):
            raise fault("invalid_request", "verify=true runs a module: emit module or bundle")
        if target.kind == COMPOSITE and options.verify:
            raise fault("invalid_request", "verify=true is not implemented for a composite target")
        if options.signature and options.emit != "bundle":
            raise fault("invalid_request", "only a bundle records a signature: add emit=bundle")
        if options.symbol and options.emit != "static":
            raise fault("invalid_request", "symbol is used only with emit=static")
        if options.emit == "static" and (target.kind, target.backend) != ("llvm", "iree"):
            raise fault("invalid_request", "emit=static needs a CPU target with the IREE back end")
        shaping = {name: getattr(options, name) for name in BuildOptions.model_fields}
        return cls(
            sources=list(sources),
            target=target,
            product="module" if options.emit == "bundle" else options.emit,
            options=BuildOptions(**shaping),
            attachments=dict(attachments),
        )

    def files(self) -> dict[str, str]:
        """From each name that the compiler expects in its folder to that file's digest."""
        slots = {source_slot(index): source.sha256 for index, source in enumerate(self.sources)}
        return slots | {str(name): digest for name, digest in self.attachments.items()}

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
    verification: Verification | None = None
    is_equivalent: bool = False
    """Other text gave this program before, so no back end ran."""
    plan: Plan | None = None
    drafts: list[DraftStage] = []
    """Only between the planning of a composite build and the compiles of its stages."""
    seconds: dict[str, float] = {}
    """By compile stage."""

    def only_file(self) -> BuiltFile:
        if len(self.files) > 1:
            raise fault(
                "invalid_request",
                f"this program has {len(self.files)} stages on several devices, so it is no "
                "single module; ask for emit=bundle",
            )
        return self.files[0]


class Labels(Record):
    sources: list[NamedSource]
    target: ResolvedTarget
    emit: Emit
    options: dict[str, Any] = {}
    attachments: dict[str, Sha256] = {}
    nesting: Nesting | None = None

    @classmethod
    def of(
        cls,
        spec: BuildSpec,
        names: Sequence[str],
        target: ResolvedTarget,
        emit: Emit,
        nesting: Nesting | None = None,
    ) -> Self:
        sources = [
            NamedSource(name=name, sha256=source.sha256, format=source.format)
            for name, source in zip(names, spec.sources, strict=True)
        ]
        options = spec.options.model_dump(mode="json", exclude_defaults=True)
        return cls(
            sources=sources,
            target=target,
            emit=emit,
            options=options,
            attachments=spec.attachments,
            nesting=nesting,
        )

    @property
    def filenames(self) -> list[str]:
        return [source.name for source in self.sources]

    def manifest(self, result: BuildResult) -> Manifest:
        # A bundle is shipped, so it names no folder of the machine that asked for it.
        names = [PureWindowsPath(name).name or "source" for name in self.filenames]
        return Manifest(
            signature=result.signature,
            nesting=self.nesting.checked(result.signature) if self.nesting else None,
            target=self.target,
            sources=[
                source.model_copy(update={"name": name})
                for source, name in zip(self.sources, names, strict=True)
            ],
            options=self.options,
            compiler=result.compiler,
            stages=result.stages,
            plan=result.plan,
            verification=result.verification,
            attachments=self.attachments,
            notes=with_filenames(result.notes, names),
        )
