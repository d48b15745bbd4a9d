"""What a compile request may say, and what it may ask to have emitted."""

from typing import Annotated, Any, Literal, Self

from pydantic import Base64Bytes, Field, field_validator, model_validator
from pydantic_core import from_json

from tensorkiln.schema.formats import Format
from tensorkiln.schema.model import Input, Label, Sha256

Emit = Literal["module", "bundle", "stablehlo", "asm"]
Attachment = Literal["weights", "inputs"]

EMIT_BY_EXTENSION: dict[str, Emit] = {
    ".vmfb": "module",
    ".xla": "module",
    ".kiln": "bundle",
    ".mlir": "stablehlo",
    ".s": "asm",
}
MAX_WAIT = 86_400
MAX_SOURCES = 64


class Options(Input):
    format: Format | None = Field(None, description="Told from the text when absent.")
    filename: Label | None = Field(None, description="Names the source in messages.")
    emit: Emit = Field("module", description="What to send back.")
    entry: Label | None = Field(None, description="The function or computation to compile.")
    shapes: dict[Label, list[Annotated[int, Field(ge=0, lt=2**63)]]] = Field(
        {}, description="Fixes dynamic sizes, by input name or index: `x=1x3x8x8,1=4`, or JSON."
    )
    redefine: bool = Field(False, description="Let a later Relay source replace a definition.")
    optimize: Literal["default"] = Field("default", description="How hard to optimise.")
    verify: bool = Field(False, description="Check the artifact's values against XLA's.")
    priority: int = Field(0, ge=-100, le=100, description="Higher runs first.")
    toolchain: Label | None = Field(None, description="Build only with this toolchain id.")
    wait: float | None = Field(None, ge=0, le=MAX_WAIT, description="Seconds to wait at most.")

    @field_validator("shapes", mode="before")
    @classmethod
    def _read_shapes(cls, shapes: object) -> object:
        """Take an object, a list in the inputs' order, either as JSON, or `x=1x3,y=4`."""
        if isinstance(shapes, str) and shapes.lstrip().startswith(("{", "[")):
            shapes = from_json(shapes)
        if isinstance(shapes, str):
            pairs = [pair.strip().rpartition("=") for pair in shapes.split(",")]
            return {
                name or str(index): sizes.split("x") if sizes else []
                for index, (name, _, sizes) in enumerate(pairs)
            }
        if isinstance(shapes, list):
            return {str(index): shape for index, shape in enumerate(shapes) if shape is not None}
        return shapes


class SourceEntry(Input):
    """One source in a JSON request: inline, or by the digest of an earlier upload."""

    name: Label | None = None
    text: str | None = None
    base64: Base64Bytes | None = None
    sha256: Sha256 | None = None

    @model_validator(mode="after")
    def _has_one_content(self) -> Self:
        if [self.text, self.base64, self.sha256].count(None) != 2:
            raise ValueError("give exactly one of text, base64 and sha256")
        return self


class JsonRequest(Input):
    sources: list[SourceEntry] = Field(min_length=1, max_length=MAX_SOURCES)
    weights: SourceEntry | None = Field(None, description="A .npz or .safetensors, for Relay.")
    inputs: SourceEntry | None = Field(None, description="A .npz of values for `verify`.")
    target: str | dict[str, Any] | None = Field(
        None, description="A tag, a target string or a config."
    )
    options: dict[str, Any] = Field({}, description="The same options as in the query.")
