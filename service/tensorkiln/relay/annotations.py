"""The parts of the grammar that hold no expression: types and attributes."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from tensorkiln.relay import types as t
from tensorkiln.relay.errors import ParseError
from tensorkiln.relay.literals import read_number
from tensorkiln.relay.metadata import Metadata, no_value
from tensorkiln.relay.scanner import WORD, Scanner
from tensorkiln.relay.syntax import MetaRef, Record, Verbatim

_META = re.compile(r"meta\s*\[\s*([^\]\n]*?)\s*\]\s*\[\s*(\d{1,7})\s*\]")
_ATTRIBUTE = re.compile(rf"({WORD.pattern})\s*=(?![=>])")
_STRING = re.compile(r'"([^"]*)"')
_ESCAPED_STRING = re.compile(r'"((?:\\"|[^"])*+)"')
_OTHER_DTYPE = re.compile(r"(?:u?int|b?float)\d\w*")


class AnnotationParser:
    def __init__(self, scanner: Scanner, metadata: Metadata | None, is_old: bool) -> None:
        self._scanner, self._metadata, self._is_old = scanner, metadata, is_old
        self._type_params: list[t.TypeVar] = []

    @contextmanager
    def generics(self) -> Iterator[tuple[t.TypeVar, ...]]:
        """Read `[A, B]`, if it is there, and keep those names in scope meanwhile."""
        scanner, outer = self._scanner, self._type_params
        declared = tuple(
            t.TypeVar(scanner.require(WORD, "a type parameter")[0])
            for _ in (scanner.items("]") if scanner.accept("[") else ())
        )
        self._type_params = [*outer, *declared]
        yield declared
        self._type_params = outer

    def types(self, closer: str) -> tuple[t.Type, ...]:
        return tuple(self.type() for _ in self._scanner.items(closer))

    def type(self) -> t.Type:
        with self._scanner.nested():
            return self._parenthesised() if self._scanner.accept("(") else self._named()

    def at_attribute(self) -> bool:
        return bool(self._scanner.peek(_ATTRIBUTE))

    def attribute(self, into: dict[str, object]) -> None:
        span = self._scanner.span
        name = self._scanner.require(_ATTRIBUTE, "an attribute, as `name=value`")[1]
        if name in into:
            raise ParseError(f"attribute {name!r} is given twice", span)
        into[name] = self._setting()

    def reference(self) -> MetaRef | None:
        if not self._scanner.at("meta"):
            return None
        span = self._scanner.span
        found = self._scanner.take(_META)
        return MetaRef(found[1], int(found[2]), span=span) if found else None

    def resolve(self, reference: MetaRef) -> object:
        return self._metadata.resolve(reference) if self._metadata else reference

    def _parenthesised(self) -> t.Type:
        if self._scanner.accept(")"):
            return t.TupleType(())
        first = self.type()
        if self._scanner.accept(","):
            return t.TupleType((first, *self.types(")")))
        self._scanner.expect(")")
        return first if self._is_old else t.TupleType((first,))

    def _named(self) -> t.Type:
        scanner = self._scanner
        if (found := scanner.peek(WORD)) and t.TypeVar(found[0]) in self._type_params:
            scanner.take(WORD)
            return t.TypeVar(found[0])
        if found and (self._canonical(found[0]) or _OTHER_DTYPE.fullmatch(found[0])):
            return t.TensorType((), self._dtype())
        match name := scanner.require(WORD, "a type")[0]:
            case "_":
                return t.IncompleteType()
            case "Tensor":
                scanner.expect("[")
                scanner.expect("(")
                shape = [self._dimension() for _ in scanner.items(")")]
                scanner.expect(",")
                dtype = self._dtype()
                scanner.expect("]")
                return t.TensorType(shape, dtype)
            case "fn":
                with self.generics() as type_params:
                    scanner.expect("(")
                    params = self.types(")")
                    scanner.expect("->")
                    return t.FuncType(params, self.type(), type_params)
            case "ref":
                scanner.expect("(")
                value = self.type()
                scanner.expect(")")
                return t.RefType(value)
        return t.DataType(name, self.types("]") if scanner.accept("[") else ())

    @staticmethod
    def _canonical(word: str) -> str | None:
        return word if word in t.DTYPE_BYTES else t.DTYPE_ALIASES.get(word)

    def _dtype(self) -> str:
        span = self._scanner.span
        word = self._scanner.require(WORD, "a dtype")[0]
        if dtype := self._canonical(word):
            return dtype
        raise ParseError(
            f"unsupported dtype {word!r}", span, help=f"the dtypes are {', '.join(t.DTYPE_BYTES)}"
        )

    def _dimension(self) -> t.Dim:
        span = self._scanner.span
        if self._scanner.accept("?"):
            return t.ANY
        number = read_number(self._scanner)
        if number:
            size: object = number[0]
        elif reference := self.reference():
            size = self.resolve(reference)
            if isinstance(size, Record) or reference.key.endswith(("Any", "Var")):
                return t.ANY
            if size is reference:
                raise ParseError(*no_value(reference))
        else:
            raise self._scanner.expected("a size or '?'")
        if type(size) is not int or not 0 <= size < 2**63:
            raise ParseError(f"{size} is not a size", span, help="an unknown size is written `?`")
        return t.WideSize(size) if number and number[1] == "int64" else size

    def _setting(self) -> object:
        scanner = self._scanner
        if number := read_number(scanner):
            return number[0]
        if string := scanner.take(_ESCAPED_STRING if self._is_old else _STRING):
            return string[1].replace('\\"', "'")
        if reference := self.reference():
            return self.resolve(reference)
        with scanner.nested():
            if scanner.accept("["):
                return tuple(self._setting() for _ in scanner.items("]"))
            if scanner.accept("("):
                inner = [self._setting() for _ in scanner.items(")")]
                return inner[0] if len(inner) == 1 else tuple(inner)
        if scanner.keyword("None") or scanner.keyword("nullptr"):
            return None
        if scanner.accept("?"):
            return Verbatim("?")
        if (word := scanner.peek(WORD)) and scanner.text.startswith("(", word.end()):
            scanner.take(WORD)
            return Verbatim(word[0] + scanner.parenthesised())
        raise scanner.expected("an attribute's value")
