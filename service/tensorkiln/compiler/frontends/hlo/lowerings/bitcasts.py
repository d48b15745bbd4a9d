"""A bitcast rereads memory in another layout. Spell that out: store by one, load by the other."""

import math
import re
from dataclasses import dataclass

from tensorkiln.compiler.frontends.hlo.rewriting import Builder, rewrites
from tensorkiln.compiler.frontends.hlo.syntax.shapes import BITS, Array, Tuple
from tensorkiln.compiler.frontends.hlo.syntax.tree import Instruction
from tensorkiln.compiler.source import unsupported

_TILES = re.compile(r"T((?:\([^()]*\))+)")
_TILE = re.compile(r"[1-9][0-9]{0,8}(?:,[1-9][0-9]{0,8})*")


@dataclass(frozen=True)
class _Tiling:
    """Pad the minor dimensions to whole tiles, and move the places within a tile to the end."""

    sizes: list[int]
    tile: list[int]

    @property
    def major(self) -> list[int]:
        return self.sizes[: -len(self.tile)]

    @property
    def counts(self) -> list[int]:
        return [-(-n // t) for n, t in zip(self.sizes[len(self.major) :], self.tile, strict=True)]

    @property
    def padded(self) -> list[int]:
        return self.major + [n * t for n, t in zip(self.counts, self.tile, strict=True)]

    @property
    def split(self) -> list[int]:
        return self.major + [n for pair in zip(self.counts, self.tile, strict=True) for n in pair]

    @property
    def order(self) -> list[int]:
        first, end = len(self.major), len(self.split)
        return [*range(first), *range(first, end, 2), *range(first + 1, end, 2)]

    @property
    def tiled(self) -> list[int]:
        return self.major + self.counts + self.tile


@dataclass
class _Memory:
    """How an array lies in memory."""

    array: Array
    order: list[int]
    """Its axes, from major to minor."""
    tilings: list[_Tiling]

    @property
    def sizes(self) -> list[int]:
        return [self.array.sizes[axis] for axis in self.order]

    @property
    def count(self) -> int:
        return math.prod(self.tilings[-1].tiled) if self.tilings else self.array.count

    @property
    def tiled_part(self) -> object:
        """Arrays that agree in this have their elements moved alike by their tiles."""
        reach = max((len(tiling.tile) for tiling in self.tilings), default=0)
        tiles = [tiling.tile for tiling in self.tilings]
        if reach <= 1 and len(tiles) <= 1 and math.prod(self.sizes[:-1]) == 1:
            return None  # one row, padded only at its end
        return (tiles, self.sizes[-reach:], BITS[self.array.element]) if tiles else None


@rewrites("bitcast")
def expand_bitcasts(old: Instruction, build: Builder) -> Instruction:
    operand = old.operands[0]
    if isinstance(old.shape, Tuple) or old.shape == operand.shape:
        return operand
    source, target = _memory(old, operand.array), _memory(old, old.array)
    if source.tiled_part == target.tiled_part:
        source.tilings, target.tilings = [], []
    have, want = (memory.count * BITS[memory.array.element] for memory in (source, target))
    if have != want:
        raise old.error(
            f"cannot read the {have} bits of {operand.shape.spelled(layouts=True)} "
            f"as the {want} of {old.shape.spelled(layouts=True)}"
        )
    value = _load(build, _retype(old, build, _store(build, operand, source)), target)
    # The next bitcast may need this one's layout.
    return build.add("reshape", old.shape, value)


def _memory(old: Instruction, array: Array) -> _Memory:
    if not array.is_static or array.element == "token":
        raise unsupported(f"{old} of {array} needs an array of fixed sizes", old.at)
    if array.layout is None:
        return _Memory(array, list(range(array.rank)), [])
    memory = _Memory(array, list(reversed(array.layout.minor_to_major)), [])
    if sorted(memory.order) != list(range(array.rank)):
        raise old.error(f"needs a layout that lists each dimension of {array} once")
    sizes = memory.sizes
    tiles = _TILES.search(array.layout.details)
    for text in tiles[1][1:-1].split(")(") if tiles else ():
        if not _TILE.fullmatch(text) or len(memory.tilings) == 4:
            raise unsupported(
                f"{old} has the layout {array.layout}, whose tiles are not plain", old.at
            )
        tile = [int(size) for size in text.split(",")]
        memory.tilings.append(_Tiling([1] * (len(tile) - len(sizes)) + sizes, tile))
        sizes = memory.tilings[-1].tiled
    return memory


def _store(build: Builder, value: Instruction, memory: _Memory) -> Instruction:
    element = memory.array.element
    value = build.transpose(value, memory.order)
    for tiling in memory.tilings:
        value = build.reshape(value, tiling.sizes)
        if tiling.padded != tiling.sizes:
            gaps = (f"0_{a - b}" for a, b in zip(tiling.padded, tiling.sizes, strict=True))
            padded = Array(element, tuple(tiling.padded))
            value = build.add(
                "pad", padded, value, build.scalar(element, 0), padding="x".join(gaps)
            )
        value = build.transpose(build.reshape(value, tiling.split), tiling.order)
    return value


def _load(build: Builder, value: Instruction, memory: _Memory) -> Instruction:
    for tiling in reversed(memory.tilings):
        value = build.transpose(build.reshape(value, tiling.tiled), _inverse(tiling.order))
        value = build.slice(build.reshape(value, tiling.padded), [(0, n) for n in tiling.sizes])
    return build.transpose(build.reshape(value, memory.sizes), _inverse(memory.order))


def _retype(old: Instruction, build: Builder, value: Instruction) -> Instruction:
    """The same bits as elements of the result's type, in any shape."""
    was, now = value.array.element, old.array.element
    if was == now:
        return value
    is_packed = BITS[was] != BITS[now] and min(BITS[was], BITS[now]) < 8
    if is_packed or "c" in (was[0], now[0]):
        raise unsupported(f"{old} from {was} to {now} cannot be expressed in StableHLO", old.at)
    # A predicate is stored as one byte.
    value, bits = (
        build.convert(value, "u8" if was == "pred" else was),
        "u8" if now == "pred" else now,
    )
    count = value.array.count
    if BITS[was] < BITS[now]:
        ratio = BITS[now] // BITS[was]
        value, dims = build.reshape(value, (count // ratio, ratio)), [count // ratio]
    else:
        value = build.reshape(value, (count,))
        dims = [count] if BITS[was] == BITS[now] else [count, BITS[was] // BITS[now]]
    return build.convert(build.add("bitcast-convert", Array(bits, tuple(dims)), value), now)


def _inverse(order: list[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)
