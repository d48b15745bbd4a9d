"""Answers from the database, kept for a moment so that a cache hit needs no thread."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar, TypeVarTuple

from cachetools import TTLCache

from tensorkiln.api import threads

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class Memo:
    """Cleared by a wake-up when its subject changes. The time limit covers a lost wake-up."""

    def __init__(self, seconds: float = 3, size: int = 4096) -> None:
        self._kept: TTLCache[Hashable, Any] = TTLCache(size, seconds)
        self._generation = 0

    async def get(self, load: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """Return `load(*arguments)`. None, like an exception, is never kept."""
        key = (load, *arguments)
        value: T | None = self._kept.get(key)
        if value is None:
            generation = self._generation
            value = await threads.look_up(load, *arguments)
            if value is not None and generation == self._generation:
                self._kept[key] = value
        return value

    def clear(self) -> None:
        self._generation += 1
        self._kept.clear()
