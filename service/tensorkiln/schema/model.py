"""The two kinds of model: what callers send, and what is stored or sent back."""

import hashlib
import json
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, StringConstraints

Sha256 = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
Label = Annotated[
    str, StringConstraints(min_length=1, max_length=1024, pattern=r"^[^\x00-\x1f\x7f]+$")
]


class Record(BaseModel):
    """Ignores unknown fields, so that a reader outlives additions by later writers."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class Input(BaseModel):
    """Refuses unknown fields, so that nothing a caller asks for is ignored."""

    model_config = ConfigDict(frozen=True, defer_build=True, extra="forbid")


def digest_of(value: Any) -> str:
    """Hash a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
