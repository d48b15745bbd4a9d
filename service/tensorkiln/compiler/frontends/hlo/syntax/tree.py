"""The syntax tree. Names are resolved, so an instruction holds its operands and callees."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from tensorkiln.compiler.frontends.hlo.syntax.shapes import Array, Shape, Tuple
from tensorkiln.compiler.source import Position, invalid
from tensorkiln.schema.problem import Fault

MAX_DEPTH = 64
"""Of brackets, tuples and inline instructions; also an array's largest rank.

XLA passes a module on as a protocol buffer, which cannot hold a tuple nested 100 deep.
"""

_INTEGERS = re.compile(r"\{?\s*+(?:-?[0-9]{1,18}+(?![0-9])\s*+,?\s*+)*+\}?")


@dataclass(frozen=True, slots=True)
class Values:
    """An array's elements, as the text that spells them."""

    text: str
    at: Position


Literal = Values | list["Literal"]


@dataclass(eq=False, slots=True)
class Instruction:
    name: str
    shape: Shape
    opcode: str
    at: Position
    """Of the opcode."""
    operands: list[Instruction] = field(default_factory=list, repr=False)
    attributes: dict[str, str] = field(default_factory=dict)
    """Each value as it was written."""
    callees: dict[str, list[Computation]] = field(default_factory=dict, repr=False)
    """The attributes that name computations."""
    literal: Literal | None = None
    """A constant's value."""
    number: int | None = None
    """A parameter's place."""

    def __str__(self) -> str:
        return f"{self.opcode} '{self.name}'"

    def error(self, complaint: str, help: str | None = None) -> Fault:
        return invalid(f"{self} {complaint}", self.at, help)

    @property
    def array(self) -> Array:
        if isinstance(self.shape, Tuple):
            raise self.error(f"is the tuple {self.shape}, where an array is needed")
        return self.shape

    def integers(self, attribute: str) -> list[int]:
        if attribute not in self.attributes:
            raise self.error(f"needs the attribute {attribute}")
        text = re.sub(r"/\*[^*]*\*/", " ", self.attributes[attribute])
        if not _INTEGERS.fullmatch(text):
            raise self.error(f"needs integers for {attribute}, not {text[:40]}")
        return [int(number) for number in re.findall(r"-?[0-9]+", text)]

    def integer(self, attribute: str) -> int:
        numbers = self.integers(attribute)
        if len(numbers) != 1:
            raise self.error(f"needs one integer for {attribute}, not {len(numbers)}")
        return numbers[0]

    def callee(self, attribute: str) -> Computation:
        if len(self.callees.get(attribute, ())) != 1:
            raise self.error(f"needs one computation for the attribute {attribute}")
        return self.callees[attribute][0]


@dataclass(eq=False, slots=True)
class Computation:
    name: str
    at: Position
    instructions: list[Instruction]
    """Each comes after its operands."""
    root: Instruction

    @property
    def parameters(self) -> list[Instruction]:
        found = [each for each in self.instructions if each.opcode == "parameter"]
        return sorted(found, key=lambda parameter: parameter.number or 0)


@dataclass(eq=False, slots=True)
class Module:
    name: str
    attributes: dict[str, str]
    computations: list[Computation]
    entry: Computation
    upgrades: dict[str, Position] = field(default_factory=dict)
    """Each old spelling that was met, and where first."""

    def instructions(self) -> Iterator[Instruction]:
        for computation in self.computations:
            yield from computation.instructions
