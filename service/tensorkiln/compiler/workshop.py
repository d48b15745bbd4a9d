"""What a build has beside its sources: pieces of earlier builds, and the time that it may take."""

import hashlib
import time
from collections.abc import Collection
from dataclasses import dataclass
from typing import Protocol


class Shelf(Protocol):
    """Pieces that this project's earlier builds made with this very compiler. Any may be gone."""

    def find(self, keys: Collection[str]) -> dict[str, bytes]: ...

    def keep(self, key: str, content: bytes) -> None: ...


@dataclass(frozen=True)
class Workshop:
    shelf: Shelf
    deadline: float
    """When the build is killed, by `time.monotonic`."""

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()


def key_of(*parts: str | bytes | memoryview) -> str:
    """`parts` must be all that a piece depends on."""
    whole = hashlib.sha256()
    for part in parts:
        whole.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return whole.hexdigest()
