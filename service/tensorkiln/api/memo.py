"""Answers from the database, kept for a moment so that a cache hit needs no thread."""

import asyncio
import math
import time
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, TypeVar, TypeVarTuple

from cachetools import LRUCache

from tensorkiln.api import threads

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class Memo:
    """Cleared by a wake-up when its subject changes. The time limit covers a lost wake-up.

    Requests share one reading, and an answer in use is read again before any must wait for it.
    """

    def __init__(self, seconds: float = 3, size: int = 4096) -> None:
        self._seconds = seconds
        self._kept: LRUCache[Hashable, tuple[float, Any]] = LRUCache(size)
        self._readings: dict[Hashable, asyncio.Task[Any]] = {}

    async def get(self, load: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """Return `load(*arguments)`. None, like an exception, is never kept."""
        key, moment = (load, *arguments), time.monotonic()
        value: T
        read_at, value = self._kept.get(key, (-math.inf, None))
        if moment - read_at >= self._seconds / 2 and key not in self._readings:
            self._readings[key] = reading = asyncio.create_task(threads.look_up(load, *arguments))
            reading.add_done_callback(partial(self._keep, key, moment))
        if moment - read_at >= self._seconds:
            value = await asyncio.shield(self._readings[key])
        return value

    def clear(self) -> None:
        self._kept.clear()
        self._readings.clear()

    def _keep(self, key: Hashable, read_at: float, reading: asyncio.Task[Any]) -> None:
        value = None if reading.cancelled() or reading.exception() else reading.result()
        if self._readings.get(key) is reading:
            del self._readings[key]
            if value is not None:
                self._kept[key] = read_at, value
