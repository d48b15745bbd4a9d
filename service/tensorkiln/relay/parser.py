"""A whole file: its header, its definitions and its metadata."""

import re

from tensorkiln.relay import syntax as s
from tensorkiln.relay.errors import ParseError, Span
from tensorkiln.relay.expressions import ExpressionParser
from tensorkiln.relay.metadata import Metadata
from tensorkiln.relay.module import Module
from tensorkiln.relay.scanner import WORD, Scanner
from tensorkiln.relay.types import Type

_HEADER = re.compile(r'#\[\s*version\s*=\s*"([^"\n]*)"\s*\]|v(\d+\.\d+\.\d+)')
_SECTION = re.compile(r"#\[\s*metadata\s*\]|METADATA:")
_MARKS = re.compile(rf'/\*|//|"[^"]*"|{_SECTION.pattern}')
_VERSIONS = ("0.0.4", "0.0.5")


def parse(text: str, filename: str = "<string>") -> Module:
    """Read Relay text. Names and types are checked later, by `infer_types`."""
    metadata = _find_metadata(text, filename)
    scanner = Scanner(text, filename)
    span, header = scanner.span, scanner.take(_HEADER)
    version = (header[1] or header[2]) if header else _VERSIONS[-1]
    if version not in _VERSIONS:
        raise ParseError(f"version {version} is not one of {' and '.join(_VERSIONS)}", span)
    parser = ExpressionParser(scanner, metadata, is_old=version == "0.0.4")
    module = Module()
    while not (scanner.at_end() or scanner.peek(_SECTION)):
        span = scanner.span
        if scanner.keyword("def"):
            module.add(parser.global_var(), parser.function(span))
        elif scanner.keyword("type") or (scanner.keyword("extern") and scanner.keyword("type")):
            module.add_type(_type_definition(scanner, parser, span))
        elif module:
            raise scanner.expected("'def' or 'type'")
        else:
            module.add("main", _as_function(parser, span))
        if parser.free_variables:
            raise ParseError("free_var cannot stand in a `def`", parser.free_variables[0].span)
    return module


def _find_metadata(text: str, filename: str) -> Metadata | None:
    """The section comes last, and is needed first. Its mark may also occur in a comment."""
    scanner = Scanner(text, filename)
    while mark := _MARKS.search(text, scanner.offset):
        if _SECTION.fullmatch(mark[0]):
            return Metadata(text, mark.end(), filename)
        scanner.move_to(mark.start() if mark[0].startswith("/") else mark.end())
    return None


def _type_definition(scanner: Scanner, parser: ExpressionParser, span: Span) -> s.TypeDefinition:
    name = scanner.require(WORD, "the type's name")[0]
    constructors: dict[str, tuple[Type, ...]] = {}
    with parser.annotations.generics() as type_params:
        for _ in scanner.items("}") if scanner.accept("{") else ():
            at, constructor = scanner.span, scanner.require(WORD, "a constructor")[0]
            if constructor in constructors:
                raise ParseError(f"constructor {constructor} is already defined", at)
            constructors[constructor] = parser.annotations.types(")") if scanner.accept("(") else ()
    return s.TypeDefinition(name, type_params, constructors, span)


def _as_function(parser: ExpressionParser, span: Span) -> s.Function:
    """A bare expression, with its free variables as parameters."""
    body = parser.body()
    free, parser.free_variables = parser.free_variables, []
    if isinstance(body, s.Function):
        params = (*body.params, *free)
        return s.Function(
            params, body.body, body.result_type, body.type_params, body.attrs, span=span
        )
    return s.Function(free, body, span=span)
