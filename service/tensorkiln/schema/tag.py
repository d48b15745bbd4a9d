"""Tags: named, versioned target configs."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from tensorkiln.schema.model import Input, Record
from tensorkiln.schema.target import Target


class Tag(Record):
    name: str
    revision: int
    config: dict[str, Any] | None
    """The validated config. Null only in a history, for a deletion."""
    author: str
    created_at: datetime

    @property
    def target(self) -> Target:
        return Target.model_validate(self.config)


class TagPage(Record):
    items: list[Tag]
    next_cursor: str | None = None


class TagRegistration(Input):
    config: dict[str, Any]


class TagFile(Input):
    """What `kiln tags export` writes and an import takes."""

    format_version: Literal[1] = 1
    tags: dict[str, dict[str, Any]] = Field(max_length=1000)
