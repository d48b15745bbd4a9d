"""The vocabulary of shape rules.

A size is a number or `?`. The compiler runs the same rules again on sizes that are symbolic, so
a rule does plain arithmetic on sizes, and compares them only through this module.
"""

import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import TypeVar

from tensorkiln.relay.types import ANY, Dim, TensorType, TupleType

V = TypeVar("V")


class Mismatch(Exception):
    """The operands do not fit the operator."""

    def __init__(self, message: str, help: str | None = None) -> None:
        super().__init__(message)
        self.help = help


class Unsettled(Exception):
    """Two sizes must be equal, and only the run will tell. The second is symbolic."""

    def __init__(self, size: object, other: object) -> None:
        self.size, self.other = size, other


def require(condition: object, message: str) -> None:
    if not condition:
        raise Mismatch(message)


def agree(one: Dim, other: Dim, what: str = "sizes") -> Dim:
    if one == other or other is ANY:
        return one
    if one is ANY:
        return other
    if isinstance(one, int) and isinstance(other, int):
        raise Mismatch(f"the {what} differ: {one} and {other}")
    raise Unsettled(*((other, one) if isinstance(other, int) else (one, other)))


def agree_all(one: Sequence[Dim], other: Sequence[Dim], what: str = "sizes") -> list[Dim]:
    require(len(one) == len(other), f"the ranks differ: {len(one)} and {len(other)}")
    return [agree(a, b, what) for a, b in zip(one, other, strict=True)]


def broadcast(*shapes: Sequence[Dim]) -> list[Dim]:
    columns = itertools.zip_longest(*map(reversed, shapes), fillvalue=1)
    return [functools.reduce(agree, [n for n in sizes if n != 1] or [1]) for sizes in columns][::-1]


def product(sizes: Iterable[Dim]) -> Dim:
    total: Dim = 1
    for size in sizes:
        total = total * size
    return total


def divided(size: Dim, parts: Dim, what: str) -> Dim:
    require(parts != 0, f"{what} cannot be divided by 0")
    if isinstance(size, int) and isinstance(parts, int):
        require(size % parts == 0, f"{what} ({size}) is not a multiple of {parts}")
    agree(size // parts * parts, size)
    return size // parts


def axis_of(axis: int, rank: int) -> int:
    require(-rank <= axis < rank, f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def axes_of(axes: Iterable[int], rank: int) -> list[int]:
    found = [axis_of(axis, rank) for axis in axes]
    require(len(set(found)) == len(found), "an axis is listed twice")
    return found


def replaced(items: Sequence[V], axis: int, *values: V) -> list[V]:
    axis = axis_of(axis, len(items))
    return [*items[:axis], *values, *items[axis + 1 :]]


def same_dtype(*operands: TensorType) -> str:
    if len({operand.dtype for operand in operands}) > 1:
        raise Mismatch("the dtypes differ", help="nothing is converted implicitly; use `cast`")
    return operands[0].dtype


def tensors(operand: TupleType) -> list[TensorType]:
    return [field for field in operand.fields if isinstance(field, TensorType)]


def require_integers(operand: TensorType, what: str) -> None:
    require("int" in operand.dtype, f"{what} must be integers")


def require_scalar(operand: TensorType, what: str) -> None:
    require(all(size == 1 for size in operand.shape), f"{what} must be a scalar")


def layout_axes(layout: str, letters: str, rank: int) -> list[int]:
    """Where each of the letters stands in a layout."""
    require(sorted(layout) == sorted(letters), f"layout {layout!r} is not an order of {letters}")
    require(rank == len(layout), f"layout {layout} needs rank {len(layout)}")
    return [layout.index(letter) for letter in letters]


def placed(values: Sequence[V], axes: Sequence[int]) -> list[V]:
    """Put values, which are in the order of some letters, at those letters' axes."""
    return [values[axes.index(axis)] for axis in range(len(axes))]


def per_axis(values: Sequence[V], count: int, default: V, what: str) -> list[V]:
    require(len(values) in (0, 1, count), f"{what} needs {count} entries")
    return list(values) if len(values) == count else [values[0] if values else default] * count
