"""What can be wrong with a Relay program, and where."""

from typing import NamedTuple

from tensorkiln.errors import KilnError


class Span(NamedTuple):
    """Where something starts in the text. Lines and columns count from 1."""

    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class RelayError(KilnError):
    def __init__(self, message: str, span: Span | None = None, help: str | None = None) -> None:
        super().__init__(message)
        self.message, self.span, self.help = message, span, help

    def __str__(self) -> str:
        place = f"{self.span}: " if self.span else ""
        return place + self.message + (f"\nhelp: {self.help}" if self.help else "")


class ParseError(RelayError):
    """The text, or its metadata, is malformed."""


class TypeCheckError(RelayError):
    """The program is well formed, but its names, attributes or types do not fit."""


class DuplicateDefinitionError(RelayError, ValueError):
    """A module already defines that name."""


class UnknownGlobalError(RelayError, KeyError):
    """A module has no such function."""
