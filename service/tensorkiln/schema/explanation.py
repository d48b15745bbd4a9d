"""Why a job was not answered from the cache."""

from typing import Any

from tensorkiln.schema.model import Record


class Difference(Record):
    part: str
    """A path into the cache key, such as `target.mcpu`, `sources.0.sha256` or `compiler.iree`."""
    before: Any = None
    after: Any = None


class Explanation(Record):
    job: str
    cache: str
    previous_job: str | None = None
    """The project's last job before this one whose first source had the same name."""
    differences: list[Difference] = []
    summary: str
