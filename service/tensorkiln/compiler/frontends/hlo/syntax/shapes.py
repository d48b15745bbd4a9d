"""HLO's types."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

BITS = {
    "pred": 8,
    **{f"{sign}{bits}": bits for sign in "su" for bits in (1, 2, 4, 8, 16, 32, 64)},
    **{f"f{bits}": bits for bits in (16, 32, 64)},
    "bf16": 16,
    "f4e2m1fn": 4,
    **dict.fromkeys(("f8e3m4", "f8e4m3", "f8e4m3fn", "f8e4m3fnuz", "f8e4m3b11fnuz"), 8),
    **dict.fromkeys(("f8e5m2", "f8e5m2fnuz", "f8e8m0fnu"), 8),
    "c64": 64,
    "c128": 128,
    "token": 0,
}


def listed(numbers: Iterable[object]) -> str:
    return "{" + ",".join(map(str, numbers)) + "}"


@dataclass(frozen=True, slots=True)
class Layout:
    minor_to_major: tuple[int, ...]
    details: str = ""
    """What follows the colon: tiles, a memory space, an element size."""

    def __str__(self) -> str:
        details = f":{self.details}" if self.details else ""
        return "{" + ",".join(map(str, self.minor_to_major)) + details + "}"


@dataclass(frozen=True, slots=True)
class Array:
    element: str
    dims: tuple[int | None, ...] = ()
    """None for a size with no bound."""
    bounded: frozenset[int] = frozenset()
    """The axes whose size is only an upper bound."""
    layout: Layout | None = None

    @property
    def rank(self) -> int:
        return len(self.dims)

    @property
    def is_static(self) -> bool:
        return not self.bounded and None not in self.dims

    @property
    def is_float(self) -> bool:
        return self.element.startswith(("f", "bf"))

    @property
    def sizes(self) -> list[int]:
        """The sizes that are known."""
        return [size for size in self.dims if size is not None]

    @property
    def count(self) -> int:
        return math.prod(self.sizes)

    @property
    def bytes(self) -> int:
        return self.count * max(BITS[self.element] // 8, 1)

    def of(self, element: str) -> Array:
        return Array(element, self.dims, self.bounded)

    def spelled(self, layouts: bool) -> str:
        dims = ",".join(
            "?" if size is None else f"<={size}" if axis in self.bounded else str(size)
            for axis, size in enumerate(self.dims)
        )
        return f"{self.element}[{dims}]{self.layout if layouts and self.layout else ''}"

    def __str__(self) -> str:
        return self.spelled(layouts=False)


@dataclass(frozen=True, slots=True)
class Tuple:
    items: tuple[Shape, ...]

    def spelled(self, layouts: bool) -> str:
        return f"({', '.join(item.spelled(layouts) for item in self.items)})"

    def __str__(self) -> str:
        return self.spelled(layouts=False)


Shape = Array | Tuple

TOKEN = Array("token")
UNSTATED = Array("")
"""The shape of an instruction that was written without one."""


def same_sizes(one: Array, other: Array) -> bool:
    return one.dims == other.dims or (
        one.rank == other.rank
        and all(a == b or None in (a, b) for a, b in zip(one.dims, other.dims, strict=True))
    )


def matches(one: Shape, other: Shape) -> bool:
    """Whether two shapes can describe one value. Layouts do not count."""
    if one is other:
        return True
    if isinstance(one, Tuple) and isinstance(other, Tuple):
        return len(one.items) == len(other.items) and all(map(matches, one.items, other.items))
    if isinstance(one, Array) and isinstance(other, Array):
        return one.element == other.element and same_sizes(one, other)
    return False
