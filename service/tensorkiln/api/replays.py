"""Replies to recent cache hits, ready to be sent again to a request with the very same bytes."""

from collections.abc import Hashable

from cachetools import TTLCache
from starlette.responses import Response

_SECONDS = 60
_MOST_BYTES = 64 << 20
_OVERHEAD_BYTES = 4096


class Replays:
    """A reply holds only while all else that it was made from is the same: its `basis`."""

    def __init__(self) -> None:
        self._kept: TTLCache[Hashable, Response] = TTLCache(
            _MOST_BYTES, _SECONDS, getsizeof=lambda reply: len(reply.body) + _OVERHEAD_BYTES
        )
        self._basis: object = None
        self.generation = 0

    def rest_on(self, basis: object) -> bool:
        """Return whether that was a change."""
        if is_new := basis != self._basis:
            self._basis = basis
            self.clear()
        return is_new

    def find(self, request: Hashable) -> Response | None:
        return self._kept.get(request)

    def keep(self, request: Hashable, generation: int, reply: Response) -> None:
        """`generation` is from before the reply was begun."""
        if generation == self.generation:
            self._kept[request] = reply

    def clear(self) -> None:
        self.generation += 1
        self._kept.clear()
