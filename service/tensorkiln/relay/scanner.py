"""Tokens, read on demand: what counts as a name depends on where it stands."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from tensorkiln.relay.errors import ParseError, Span
from tensorkiln.relay.schedule import MAX_NESTING

WORD = re.compile(r"[A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*")
NAME = re.compile(r"\w(?:\w|[.-]+(?=\w)|/(?=\w)|::|:(?=\d))*")
"""What follows `%` or `@`, as importers write it: `layer1.0.weight`, `dense/kernel:0`."""

_BLANK = re.compile(r"(?:\s+|//[^\n]*)*+")
_COMMENT_EDGE = re.compile(r"/\*|\*/")
_PARENTHESIS = re.compile(r'"[^"]*"|[()]')
_TOKEN = re.compile(r"[%@]?[\w.]{1,40}|.")


class Scanner:
    """Between calls it rests on the first character of a token."""

    def __init__(self, text: str, file: str) -> None:
        self.text, self._file = text, file
        self._counted, self._line, self._line_start = 0, 1, 0
        self._depth = 0
        self.offset = 0
        self.move_to(1 if text.startswith("\ufeff") else 0)

    @property
    def span(self) -> Span:
        if lines := self.text.count("\n", self._counted, self.offset):
            self._line += lines
            self._line_start = self.text.rfind("\n", self._counted, self.offset) + 1
        self._counted = self.offset
        return Span(self._file, self._line, self.offset - self._line_start + 1)

    def move_to(self, offset: int) -> None:
        while True:
            blank = _BLANK.match(self.text, offset)
            assert blank
            self.offset = blank.end()
            if not self.at("/*"):
                return
            offset = self._comment_end()

    def at(self, text: str | tuple[str, ...]) -> bool:
        return self.text.startswith(text, self.offset)

    def at_end(self) -> bool:
        return self.offset == len(self.text)

    def peek(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        return pattern.match(self.text, self.offset)

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := self.peek(pattern):
            self.move_to(found.end())
        return found

    def accept(self, punctuation: str) -> bool:
        if found := self.at(punctuation):
            self.move_to(self.offset + len(punctuation))
        return found

    def keyword(self, word: str) -> bool:
        found = self.at(word) and self.peek(WORD)
        return bool(found and found[0] == word and self.accept(word))

    def expect(self, punctuation: str) -> None:
        if not self.accept(punctuation):
            raise self.expected(repr(punctuation))

    def require(self, pattern: re.Pattern[str], what: str) -> re.Match[str]:
        if found := self.take(pattern):
            return found
        raise self.expected(what)

    def expected(self, what: str) -> ParseError:
        token = self.peek(_TOKEN)
        found = repr(token[0]) if token else "the end of the text"
        return ParseError(f"expected {what}, found {found}", self.span)

    def items(self, closer: str) -> Iterator[None]:
        """Stop at each item of a comma-separated list, then pass its closer."""
        while not self.accept(closer):
            yield
            if not self.accept(",") and not self.at(closer):
                raise self.expected(f"',' or {closer!r}")

    def parenthesised(self) -> str:
        """Pass a balanced pair of parentheses, and return it with its contents."""
        start, depth = self.offset, 0
        for found in _PARENTHESIS.finditer(self.text, start):
            depth += {"(": 1, ")": -1}.get(found[0], 0)
            if depth == 0:
                self.move_to(found.end())
                return self.text[start : found.end()]
        raise ParseError("this parenthesis is never closed", self.span)

    @contextmanager
    def nested(self) -> Iterator[None]:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise ParseError(
                f"this is nested more than {MAX_NESTING} deep",
                self.span,
                help="name the inner parts, as in `%0 = ...;`",
            )
        yield
        self._depth -= 1

    def _comment_end(self) -> int:
        depth = 0
        for edge in _COMMENT_EDGE.finditer(self.text, self.offset):
            depth += 1 if edge[0] == "/*" else -1
            if depth == 0:
                return edge.end()
        raise ParseError("this comment is never closed", self.span)
