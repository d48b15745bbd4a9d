"""The random choices of one program, and the values that it has so far."""

import math
import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import count
from typing import TypeVar

import numpy as np

from fuzz.program import Step, function_text
from fuzz.values import Array, Shape, Value, exact_limit, kind_of, literal, tensor_type

T = TypeVar("T")

_DTYPES = {"float32": 40, "int32": 24, "float16": 4, "bfloat16": 4, "bool": 4, "int8": 4}
_DTYPES |= {"uint8": 4, "int16": 2, "uint16": 2, "uint32": 4, "complex64": 2}
_WIDE_DTYPES = {"float64": 40, "int64": 40, "uint64": 10, "complex128": 4}
_RANKS = {0: 1, 1: 14, 2: 34, 3: 26, 4: 14, 5: 4, 6: 2, 7: 3}
_LONG_AXES = (257, 1000, 1025, 4097, 32769, 33000, 40000, 65537)
_LARGEST_CONSTANT = 300
_DEEPEST = 3
# Swarm testing: a compiler merges like neighbours, which seldom meet if every rule is in play.
_SWARM_EVERY, _SWARM_SHARE, _OUTSIDE_SWARM = 3, 0.07, 0.005
_OUTSIDE_FOCUS = 0.02


class Unfit(Exception):
    """What was drawn would be invalid, inexact or too large. The generator draws again."""


def require(condition: object) -> None:
    if not condition:
        raise Unfit


class Draw(random.Random):
    def __init__(self, seed: int, focus: Sequence[str] = ()) -> None:
        """`focus` has patterns for the names of the rules to draw nearly always."""
        super().__init__(seed)
        self.arrays = np.random.default_rng(seed)
        self.is_wide = self.chance(0.12)
        """Whether 64-bit types are drawn. JAX then writes 64-bit indices too."""
        self._is_long = self.chance(0.05)
        self.is_round = self.chance(0.15)
        """Whether sizes are powers of two, as in networks. Compilers have other code for those."""
        self.most_elements = 400_000 if self._is_long else 40_000 if self.is_round else 8000
        self.is_swarm = seed % _SWARM_EVERY == 1
        """Whether the program is drawn from a few rules."""
        self._seed, self._focus, self._depth = seed, focus, 0
        self.inputs: dict[Value, Array] = {}
        self.steps: list[Step] = []
        self.values: list[Value] = []
        self._names = (f"v{seed}_{number}" for number in count())

    def favour(self, rule: str) -> float:
        """A factor for the rule's weight, the same throughout the program."""
        if self._focus:
            return 1 if self._is_in_focus(rule) else _OUTSIDE_SWARM
        is_out = self.is_swarm and random.Random(f"{self._seed} {rule}").random() > _SWARM_SHARE
        return _OUTSIDE_SWARM if is_out else 1

    def accepts(self, rule: str) -> bool:
        """Seldom, of a rule that was chosen only because none in focus fits."""
        is_free = not self._focus or self._depth > 0
        return is_free or self._is_in_focus(rule) or self.chance(_OUTSIDE_FOCUS)

    def _is_in_focus(self, rule: str) -> bool:
        return any(fnmatchcase(rule, pattern) for pattern in self._focus)

    @contextmanager
    def nested(self) -> Iterator[None]:
        """For a rule that is drawn inside another."""
        require(self._depth < _DEEPEST)
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1

    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def weighted(self, weights: Mapping[T, float]) -> T:
        return self.choices(list(weights), list(weights.values()))[0]

    def one_of(self, *options: T) -> T:
        return self.choice(options)

    def shuffled(self, items: Sequence[T]) -> list[T]:
        return self.sample(items, len(items))

    def subset(self, items: Sequence[T], least: int = 0, most: int = 99) -> list[T]:
        """In any order."""
        require(len(items) >= least)
        return self.sample(items, self.randint(least, min(most, len(items))))

    def axis(self, x: Value) -> int:
        require(x.rank)
        return self.randrange(x.rank)

    def divisor(self, number: int) -> int:
        return self.choice([n for n in range(1, min(number, 256) + 1) if number % n == 0])

    def dtype(self, kinds: str = "biufc") -> str:
        weights = _DTYPES | _WIDE_DTYPES if self.is_wide else _DTYPES
        return self.weighted({name: n for name, n in weights.items() if kind_of(name) in kinds})

    def length(self, size: int) -> int:
        """Of a part of an axis."""
        return max(size // self.one_of(2, 2, 4), 1) if self.is_round else self.randint(1, size)

    def size(self) -> int:
        if self.is_round:
            return self.one_of(1, 4, 8, 16, 32, 64, 128, 256)
        if self.chance(0.12):
            return self.one_of(10, 12, 13, 16, 17, 24, 31, 32, 33, 64, 100, 128)
        return self.one_of(1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 8, 8, 9)

    def shape(self) -> Shape:
        rank = self.weighted(_RANKS)
        sizes = [self.size()] * rank if self.chance(0.12) else [self.size() for _ in range(rank)]
        while math.prod(sizes) > (8 if self._is_long else self.most_elements // 4):
            sizes[sizes.index(max(sizes))] //= 2
        if self._is_long and rank:
            sizes[self.randrange(rank)] = self.choice(_LONG_AXES)
        return tuple(sizes)

    def given(self, array: Array, constant: float = 0.25) -> Value:
        """A new value with these elements: an input or, with that probability, a constant."""
        array = np.array(array, order="C")
        wide = array.astype(np.complex128)
        bound = float((abs(wide.real) + abs(wide.imag)).max(initial=1))
        value = Value(array.shape, array.dtype.name, bound, "r")
        if array.size <= _LARGEST_CONSTANT and self.chance(constant):
            text = function_text([], [f"%r = stablehlo.constant {literal(array)}"], [value])
            return self.add_step("constant", text, [], [value])[0]
        value = replace(value, name=next(self._names))
        self.inputs[value] = array
        return value

    def fresh(self, shape: Sequence[int], dtype: str, constant: float = 0.2) -> Value:
        require(math.prod(shape) <= self.most_elements)
        most = self.one_of(1, 2, 3) if exact_limit(dtype) <= 2048 else self.one_of(3, 5, 9)
        low, high = {"b": (0, 1), "u": (0, most)}.get(kind_of(dtype), (-most, most))
        array: Array = self.arrays.integers(low, high + 1, shape)
        if kind_of(dtype) == "c":
            array = array + 1j * self.arrays.integers(low, high + 1, shape)
        if constant and self.chance(0.04) and np.size(array):
            array, constant = np.full(shape, np.ravel(array)[0]), 1  # compilers fold these
        self.values.append(value := self.given(np.asarray(array).astype(dtype), constant))
        return value

    def integers(self, shape: Sequence[int], low: int, high: int, dtype: str = "int32") -> Value:
        """From `low` to `high`, as far as the dtype reaches."""
        require(math.prod(shape) <= self.most_elements)
        limits = np.iinfo(dtype)
        low, high = max(low, limits.min), min(high, limits.max)
        return self.given(self.arrays.integers(low, high + 1, shape).astype(dtype))

    def operand(self, shape: Sequence[int], dtype: str) -> Value:
        """Often an earlier value or a part of one, which makes a diamond."""
        shape = tuple(shape)
        alike = [v for v in self.values if v.dtype == dtype and v.size >= math.prod(shape) > 0]
        if (same := [v for v in alike if v.shape == shape]) and self.chance(0.5):
            return self.choice(same)
        if alike and self.chance(0.3):
            return self._part_of(self.choice(alike), shape)
        return self.fresh(shape, dtype)

    def add_step(
        self, rule: str, functions: str, operands: Sequence[Value], results: Sequence[Value]
    ) -> list[Value]:
        named = [replace(self.checked(value), name=next(self._names)) for value in results]
        self.steps.append(Step(rule, functions, operands, named))
        return named

    def checked(self, value: Value) -> Value:
        """Integers wrap in the same way in any order. Floats must stay exact."""
        limit = exact_limit(value.dtype)
        require(value.size <= self.most_elements and value.rank <= 7)
        require(value.kind in "biu" or value.bound <= limit)
        return replace(value, bound=max(1, min(value.bound, limit)))

    def _part_of(self, whole: Value, shape: Shape) -> Value:
        outer, inner = whole.shape, shape
        if len(outer) != len(inner) or any(n < m for n, m in zip(outer, inner, strict=True)):
            outer, inner = (whole.size,), (math.prod(shape),)
        starts = [self.one_of(0, n - m, (n - m) // 2) for n, m in zip(outer, inner, strict=True)]
        ranges = ", ".join(f"{start}:{start + m}" for start, m in zip(starts, inner, strict=True))
        result = replace(whole, shape=shape, name="r")
        before, after = tensor_type(outer, whole.dtype), tensor_type(inner, whole.dtype)
        body = [
            f"%0 = stablehlo.reshape %{whole.name} : ({whole.type}) -> {before}",
            f"%1 = stablehlo.slice %0 [{ranges}] : ({before}) -> {after}",
            f"%r = stablehlo.reshape %1 : ({after}) -> {result.type}",
        ]
        return self.add_step("part", function_text([whole], body, [result]), [whole], [result])[0]
