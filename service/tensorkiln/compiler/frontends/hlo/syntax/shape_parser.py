"""The grammar of shapes.

shape  = "(" [shape {"," shape}] ")" | element "[" [size {"," size}] "]" [layout]
size   = integer | "<=" integer | "?"
layout = "{" [integer {"," integer}] [":" details] "}"
"""

import difflib
import math
import re
from dataclasses import replace

from tensorkiln.compiler.frontends.hlo.syntax.lexer import INTEGER, Lexer, token
from tensorkiln.compiler.frontends.hlo.syntax.shapes import BITS, Array, Layout, Shape, Tuple
from tensorkiln.compiler.frontends.hlo.syntax.tree import MAX_DEPTH
from tensorkiln.compiler.source import invalid, unsupported

SHAPE_START = re.compile(r"\(|\w++\s*+\[")

_MAX_ELEMENTS = 2**56  # so that no size in bytes overflows 64 bits
_ELEMENT = token(r"\w++(?=\s*+\[)")
# A brace after a shape may also open a computation's body, but never before a digit or a colon.
_LAYOUT_START = re.compile(r"\{\s*+[0-9:}]")
_PLAIN_ARRAY = token(r"\w++\[[0-9,]*+\](?:\{[0-9,]*+(?::[\w(),]*+)?\}|(?!\s*+[{/]))")
_NUMPY_PREFIXES = {"float": "f", "bfloat": "bf", "int": "s", "i": "s", "uint": "u", "complex": "c"}


class ShapeParser:
    def __init__(self, lexer: Lexer) -> None:
        self._lexer = lexer
        # A module spells few shapes many times over, so each is parsed and stored once.
        self._known: dict[str, Array] = {}

    def shape(self) -> Shape:
        lexer = self._lexer
        if plain := _PLAIN_ARRAY.match(lexer.text, lexer.offset):
            if plain[1] not in self._known:
                self._known[plain[1]] = self._with_layout(self.array())
            lexer.offset = plain.end()
            return self._known[plain[1]]
        if lexer.accept("("):
            with lexer.nested():
                return Tuple(tuple([self.shape() for _ in lexer.items(")")]))
        return self._with_layout(self.array())

    def array(self) -> Array:
        """An array's shape, up to its layout."""
        lexer = self._lexer
        at = lexer.position()
        element = lexer.need(_ELEMENT, "a shape such as f32[2,3]")
        if element not in BITS:
            raise invalid(f"unknown element type '{element[:40]}'{_suggestion(element)}", at)
        lexer.expect("[")
        dims: list[int | None] = []
        bounded = set()
        for axis, _ in enumerate(lexer.items("]")):
            if axis == MAX_DEPTH:
                raise unsupported(f"this array has over {MAX_DEPTH} dimensions", at)
            if lexer.accept("?"):
                dims.append(None)
                continue
            if lexer.accept("<="):
                bounded.add(axis)
            dims.append(int(lexer.need(INTEGER, "a dimension's size")))
        array = Array(element, tuple(dims), frozenset(bounded))
        if math.prod(filter(None, dims)) > _MAX_ELEMENTS:
            raise unsupported(f"{array} is too large: an array has at most 2^56 elements", at)
        if element == "token" and dims:
            raise invalid("a token has no dimensions", at)
        return array

    def _with_layout(self, array: Array) -> Array:
        lexer = self._lexer
        if not lexer.sees(_LAYOUT_START):
            return array
        opening = lexer.offset
        lexer.expect("{")
        order = []
        while (axis := lexer.take(INTEGER)) is not None:
            order.append(int(axis))
            lexer.accept(",")
        details = ""
        if lexer.accept(":"):
            end = lexer.end_of_brackets(opening) - 1
            details = "".join(lexer.text[lexer.offset : end].split())
            lexer.offset = end
        lexer.expect("}")
        return replace(array, layout=Layout(tuple(order), details))


def _suggestion(element: str) -> str:
    lower = element[:40].lower()
    stem = lower.rstrip("0123456789")
    guess = "pred" if lower == "bool" else _NUMPY_PREFIXES.get(stem, stem) + lower[len(stem) :]
    close = difflib.get_close_matches(guess, BITS, n=1)
    return f"; did you mean {close[0]}?" if close else ""
