"""The grammar of a constant's value. An array's elements stay text.

literal = [shape] ("(" [literal {"," literal}] ")" | "{" ... "}" | scalar)
"""

import re

from tensorkiln.compiler.frontends.hlo.syntax.lexer import Lexer, token
from tensorkiln.compiler.frontends.hlo.syntax.shape_parser import SHAPE_START, ShapeParser
from tensorkiln.compiler.frontends.hlo.syntax.shapes import Array, Shape, Tuple, matches
from tensorkiln.compiler.frontends.hlo.syntax.tree import Literal, Values
from tensorkiln.compiler.source import Position, invalid
from tensorkiln.schema.problem import Fault

_SCALAR = token(r"[\w.+-]++(?:\(0x[0-9a-fA-F]++\))?")
_ELIDED = token(r"\{\s*+\.\.\.\s*+\}|\.\.\.")
_LAYOUT_BEFORE_VALUES = token(r"\{[0-9,]*+(?::[^{}]*+)?\}(?=\s*+[{(\w-])")
_TUPLE_SHAPE_START = re.compile(r"\([\s(]{0,200}+(?:\w++\[|\))")


class LiteralParser:
    def __init__(self, lexer: Lexer, shapes: ShapeParser, upgrades: dict[str, Position]) -> None:
        self._lexer = lexer
        self._shapes = shapes
        self._upgrades = upgrades

    def literal(self, shape: Shape) -> Literal:
        lexer = self._lexer
        at = lexer.position()
        repeated = self._tuple_shape() if isinstance(shape, Tuple) else self._array_shape()
        if repeated is not None:
            if not matches(repeated, shape):
                raise invalid(f"this value is a {repeated}, but is declared {shape}", at)
            self._upgrades.setdefault("a constant no longer repeats its shape", at)
            at = lexer.position()
        if lexer.take(_ELIDED):
            return Values("{...}", at)
        if isinstance(shape, Tuple):
            return self._tuple(shape, at)
        start = lexer.offset
        if lexer.text.startswith(("{", "("), start):
            end = lexer.end_of_brackets(start)
            lexer.skip_to(end)
            return Values(lexer.text[start:end], at)
        return Values(lexer.need(_SCALAR, "a value"), at)

    def _tuple(self, shape: Tuple, at: Position) -> Literal:
        self._lexer.expect("(")
        items: list[Literal] = []
        for _ in self._lexer.items(")"):
            if len(items) == len(shape.items):
                raise invalid(f"this value has more items than {shape}", at)
            items.append(self.literal(shape.items[len(items)]))
        if len(items) < len(shape.items):
            raise invalid(f"this value has fewer items than {shape}", at)
        return items

    def _array_shape(self) -> Array | None:
        lexer = self._lexer
        if lexer.text.startswith("(", lexer.offset) or not lexer.sees(SHAPE_START):
            return None
        array = self._shapes.array()
        lexer.take(_LAYOUT_BEFORE_VALUES)
        return array

    def _tuple_shape(self) -> Shape | None:
        """`(f32[], s32[]) (1, 2)` and `(f32[] 1, s32[] 2)` start alike, so try the first."""
        lexer, start = self._lexer, self._lexer.offset
        if not lexer.sees(_TUPLE_SHAPE_START):
            return None
        try:
            shape: Shape | None = self._shapes.shape()
        except Fault:
            shape = None
        if shape is not None and lexer.text.startswith(("(", "{"), lexer.offset):
            return shape
        lexer.offset = start
        return None
