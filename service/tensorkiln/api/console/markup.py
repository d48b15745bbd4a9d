"""The templates, which escape all that they are given, and the small formats that they use."""

import json
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, urlencode

import jinja2

from tensorkiln import __version__
from tensorkiln.schema.documents import write_yaml


def link(path: str, **query: object) -> str:
    given = urlencode({name: value for name, value in query.items() if value}, safe="/@")
    return f"{path}?{given}" if given else path


def tag_path(reference: str) -> str:
    return f"/console/tags/{quote(reference.partition('@')[0])}"


def _distance(moment: datetime) -> str:
    seconds = (datetime.now(UTC) - moment).total_seconds()
    for unit, length in (("d", 86_400), ("h", 3600), ("min", 60)):
        if abs(seconds) >= length:
            span = f"{round(abs(seconds) / length)} {unit}"
            return f"{span} ago" if seconds > 0 else f"in {span}"
    return "just now" if seconds >= 0 else "in a moment"


def _duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


def _compact(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("tensorkiln.api.console"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals.update(link=link, version=__version__)
TEMPLATES.filters.update(
    compact=_compact, distance=_distance, duration=_duration, tag_path=tag_path, yaml=write_yaml
)
