"""Tags: named, versioned target configs."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from tensorkiln.schema.model import Input, Record
from tensorkiln.schema.target import Target

MAX_IMPORTED = 20_000
Advice = Annotated[
    str, StringConstraints(min_length=1, max_length=300, pattern=r"^[^\x00-\x1f\x7f-\x9f]+$")
]


class Tag(Record):
    name: str
    revision: int
    config: dict[str, Any] | None
    """The validated config, or the one that an alias leads to. Null only for a deletion."""
    author: str
    created_at: datetime
    alias: str | None = None
    """The tag, or `name@revision`, that this one points to."""
    deprecated: str | None = None
    """What each compile that names this tag is warned with."""
    unused_keys: list[str] = []
    """Keys of the config that have no effect on what is built."""
    notes: list[str] = []
    """Where something else stands in for what the config names."""

    @property
    def target(self) -> Target:
        return Target.model_validate(self.config)


class TagPage(Record):
    items: list[Tag]
    next_cursor: str | None = None


class TagRegistration(Input):
    config: dict[str, Any] | str | None = Field(None, description="Or a TVM target string.")
    alias: str | None = Field(
        None, description="A tag to point to. With `config` too, it must lead to that config."
    )
    deprecated: Advice | None = None

    @model_validator(mode="after")
    def _defines_something(self) -> Self:
        if self.config is None and self.alias is None:
            raise ValueError("give a config or an alias")
        return self


class TagDeprecation(Input):
    deprecated: Advice | None = Field(description="What to use instead; null lifts the warning.")


class TagRollback(Input):
    name: str
    revision: int = Field(ge=1, lt=10**9)


def _as_registration(entry: object) -> object:
    if isinstance(entry, dict) and "kind" not in entry and entry.keys() & {"config", "alias"}:
        return entry
    return {"config": entry}


_Entry = Annotated[
    TagRegistration,
    BeforeValidator(_as_registration, TagRegistration | dict[str, Any] | str),
]


class TagFile(Input):
    """What `kiln tags export` writes and an import takes. A bare config may stand for its tag."""

    format_version: Literal[1] = 1
    tags: dict[str, _Entry] = Field(max_length=MAX_IMPORTED)


class Difference(Record):
    key: str
    """A config's key, dotted where it is nested; or `alias`, or `deprecated`."""
    before: Any = None
    after: Any = None
    has_effect: bool
    """Whether it changes what is built."""


class TagDiff(Record):
    differences: list[Difference]


class Rebuild(Record):
    """A recently used program that the cache does not hold for the new config."""

    source: str
    sha256: str
    used_at: datetime
    seconds: float
    """What its last compile took."""


class TagChange(Record):
    name: str
    action: Literal["create", "update", "delete", "none"]
    differences: list[Difference]
    unused_keys: list[str] = []
    notes: list[str] = []
    aliases: list[str] = []
    """Those that lead to this tag, and so change with it."""
    rebuilds: list[Rebuild] = []
    """The caller's project's, most recently used first, up to 100."""
    rebuild_count: int = 0
    """Over all projects."""


class TagPlan(Record):
    """The answer to a dry run."""

    changes: list[TagChange]
