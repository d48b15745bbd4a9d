"""The grammar of functions and their bodies."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from tensorkiln.relay import syntax as s
from tensorkiln.relay.annotations import AnnotationParser
from tensorkiln.relay.errors import ParseError, Span
from tensorkiln.relay.literals import read_number, scalar
from tensorkiln.relay.metadata import Metadata
from tensorkiln.relay.operators import OPERATORS
from tensorkiln.relay.releases import modernise
from tensorkiln.relay.scanner import NAME, WORD, Scanner
from tensorkiln.schema.problem import suggestion

GLOBAL = re.compile(r"@(\w+(?:[./]\w+)*)")

_LOCAL = re.compile(rf"%({NAME.pattern})")
_LABEL = re.compile(r"%(\d+)\s*=(?![=>])")
_NAME_BREAK = re.compile(r"[./:-]")
_PROJECTION = re.compile(r"\.\s*(\d{1,9})")
_INFIX = re.compile(r"[=!<>]=|[*/+<>]|-(?!>)")
_INFIXES = {
    "*": (4, "multiply"),
    "/": (4, "divide"),
    "+": (3, "add"),
    "-": (3, "subtract"),
    "<": (2, "less"),
    "<=": (2, "less_equal"),
    ">": (2, "greater"),
    ">=": (2, "greater_equal"),
    "==": (1, "equal"),
    "!=": (1, "not_equal"),
}
_CELL_FORMS = {"ref": (s.RefCreate, 1), "ref_read": (s.RefRead, 1), "ref_write": (s.RefWrite, 2)}
_RESERVED = {"def", "let", "else", "type", "extern", "free_var", "_"}
_MAX_NAME = 1024


class ExpressionParser:
    def __init__(self, scanner: Scanner, metadata: Metadata | None, is_old: bool) -> None:
        self._scanner, self._metadata = scanner, metadata
        self._release = (0, 6) if is_old else metadata.release if metadata else None
        self.annotations = AnnotationParser(scanner, metadata, is_old)
        self.free_variables: list[s.Var] = []
        self._globals: dict[str, s.GlobalVar] = {}
        self._labels: dict[str, s.Expr] = {}
        self._visible: dict[str, list[s.Var]] = {}
        self._bound: list[s.Var] = []
        self._unfinished: set[s.Var] = set()
        """The `let`s whose values are being read. Only a function inside can see their names."""

    def global_var(self) -> s.GlobalVar:
        span = self._scanner.span
        name = self._scanner.require(GLOBAL, "a global's name, as `@main`")[1]
        return self._globals.setdefault(name, s.GlobalVar(name, span=span))

    def function(self, span: Span) -> s.Function:
        scanner, outer, self._unfinished = self._scanner, self._unfinished, set()
        params: dict[str, s.Var] = {}
        attrs: dict[str, object] = {}
        with self.annotations.generics() as type_params, self._scope():
            scanner.expect("(")
            for _ in scanner.items(")"):
                if attrs or self.annotations.at_attribute():
                    self.annotations.attribute(attrs)
                elif (param := self._binder()) is not params.setdefault(param.name, param):
                    raise ParseError(f"two parameters are named %{param.name}", param.span)
            result_type = self.annotations.type() if scanner.accept("->") else None
            body = self._block()
        self._unfinished = outer
        return s.Function(tuple(params.values()), body, result_type, type_params, attrs, span=span)

    def body(self) -> s.Expr:
        scanner, span = self._scanner, self._scanner.span
        bindings = []
        with scanner.nested(), self._scope():
            while True:
                at = scanner.span
                if label := scanner.take(_LABEL):
                    self._labels[label[1]] = self._value()
                elif scanner.keyword("let"):
                    self._unfinished.add(var := self._binder())
                    scanner.expect("=")
                    bindings.append(s.Binding(var, self._value(), span=at))
                    self._unfinished.remove(var)
                elif scanner.keyword("free_var"):
                    self.free_variables.append(var := self._binder())
                    self._bound.pop()  # it is declared at its first use, and stays visible
                    scanner.accept(";")  # 0.0.4 prints none
                    continue
                else:
                    value = self._value()
                    if not scanner.at(";"):
                        return s.Let(bindings, value, span=span) if bindings else value
                    bindings.append(s.Binding(None, value, span=at))
                if not scanner.accept(";;"):
                    scanner.expect(";")

    @contextmanager
    def _scope(self) -> Iterator[None]:
        mark = len(self._bound)
        yield
        while len(self._bound) > mark:
            var = self._bound.pop()
            self._visible[var.name].remove(var)

    def _binder(self) -> s.Var:
        scanner, span = self._scanner, self._scanner.span
        name = scanner.require(_LOCAL, "a variable, as `%x`")[1]
        if len(name) > _MAX_NAME:
            raise ParseError(f"this name is longer than {_MAX_NAME} characters", span)
        attrs: dict[str, object] = {}
        for _ in scanner.items("}") if scanner.accept("{") else ():
            self.annotations.attribute(attrs)
        annotation = self.annotations.type() if scanner.accept(":") else None
        var = s.Var(name, annotation, attrs, span=span)
        self._visible.setdefault(name, []).insert(0, var)
        self._bound.append(var)
        return var

    def _local(self, span: Span) -> s.Expr:
        """The longest name in scope. What is left over is a projection or an infix operator."""
        scanner = self._scanner
        if not (found := scanner.peek(_LOCAL)):
            raise scanner.expected("a variable's name")
        text = found[1][: _MAX_NAME + 1]
        for end in [len(text), *reversed([edge.start() for edge in _NAME_BREAK.finditer(text)])]:
            name = text[:end]
            visible = (var for var in self._visible.get(name, ()) if var not in self._unfinished)
            if node := self._labels.get(name) or next(visible, None):
                if re.match(r"\.\D|:", text[end:]):
                    break
                scanner.move_to(found.start(1) + end)
                return node
        known = (f"%{name}" for name, variables in self._visible.items() if variables)
        hint = "" if self._visible.get(text) else suggestion(f"%{text}", known)
        raise ParseError(f"%{text} is not defined here{hint}", span)

    def _block(self) -> s.Expr:
        self._scanner.expect("{")
        body = self.body()
        self._scanner.expect("}")
        return body

    def _value(self, weakest: int = 1) -> s.Expr:
        scanner = self._scanner
        left = self._chain()
        while (infix := scanner.peek(_INFIX)) and _INFIXES[infix[0]][0] >= weakest:
            span, (strength, name) = scanner.span, _INFIXES[infix[0]]
            scanner.take(_INFIX)
            left = s.Call(s.Op(name, span=span), (left, self._value(strength + 1)), span=span)
        return left

    def _chain(self) -> s.Expr:
        scanner, span = self._scanner, self._scanner.span
        node = self._primary(span)
        while True:
            if scanner.accept("("):
                node = self._call(node, span)
            elif index := scanner.take(_PROJECTION):
                node = s.TupleGetItem(node, int(index[1]), span=span)
            else:
                return node

    def _call(self, callee: s.Expr, span: Span) -> s.Call:
        args: list[s.Expr] = []
        attrs: dict[str, object] = {}
        for _ in self._scanner.items(")"):
            if attrs or self.annotations.at_attribute():
                self.annotations.attribute(attrs)
            else:
                args.append(self.body())
        if isinstance(callee, s.Op) and callee.name in OPERATORS:
            record = args[-1] if args else None
            if self._metadata and isinstance(record, s.MetaRef) and record.key.endswith("Attrs"):
                args.pop()
                attrs = self._metadata.attributes(record, OPERATORS[callee.name].kinds) | attrs
                attrs = modernise(callee.name, attrs, self._release, is_record=True)
            else:
                attrs = modernise(callee.name, attrs, self._release)
        return s.Call(callee, args, attrs, span=span)

    def _primary(self, span: Span) -> s.Expr:
        scanner = self._scanner
        if scanner.at("%"):
            return self._local(span)
        if scanner.at("@"):
            return self.global_var()
        if scanner.at("{"):
            return self._block()
        if scanner.accept("("):
            return self._parenthesised(span)
        if number := read_number(scanner):
            return scalar(*number, span)
        if scanner.accept("-"):
            with scanner.nested():
                return s.Call(s.Op("negative", span=span), (self._chain(),), span=span)
        if reference := self.annotations.reference():
            return self._from_metadata(reference)
        if not (found := scanner.peek(WORD)) or found[0] in _RESERVED:
            raise scanner.expected("an expression")
        scanner.take(WORD)
        match word := found[0]:
            case "fn":
                return self.function(span)
            case "if":
                return self._if(span)
            case "match":
                return self._match(span)
            case "ref" | "ref_read" | "ref_write":
                form, count = _CELL_FORMS[word]
                scanner.expect("(")
                operands = [self.body() for _ in scanner.items(")")]
                if len(operands) != count:
                    raise ParseError(f"{word} takes {count} operands, not {len(operands)}", span)
                node: s.Expr = form(*operands, span=span)
                return node
        return s.Op(word, span=span)

    def _from_metadata(self, reference: s.MetaRef) -> s.Expr:
        value = (
            reference if reference.key.endswith("Attrs") else self.annotations.resolve(reference)
        )
        if isinstance(value, s.Expr):
            return value
        raise ParseError(f"{reference} is not a tensor", reference.span)

    def _parenthesised(self, span: Span) -> s.Expr:
        scanner = self._scanner
        if scanner.accept(")"):
            return s.Tuple((), span=span)
        first = self.body()
        if scanner.accept(","):
            return s.Tuple((first, *[self.body() for _ in scanner.items(")")]), span=span)
        scanner.expect(")")
        return first

    def _if(self, span: Span) -> s.If:
        scanner = self._scanner
        scanner.expect("(")
        condition = self.body()
        scanner.expect(")")
        then = self._block()
        if not scanner.keyword("else"):
            raise scanner.expected("'else'")
        return s.If(condition, then, self._block(), span=span)

    def _match(self, span: Span) -> s.Match:
        scanner = self._scanner
        complete = not scanner.accept("?")
        with scanner.nested():
            value = self._chain()
        scanner.expect("{")
        arms = []
        for _ in scanner.items("}"):
            with self._scope():
                pattern = self._pattern()
                scanner.expect("=>")
                arms.append((pattern, self.body()))
        return s.Match(value, arms, complete, span=span)

    def _pattern(self) -> s.Pattern:
        scanner, span = self._scanner, self._scanner.span
        if scanner.keyword("_"):
            return None
        if scanner.at("%"):
            return self._binder()
        name = None if scanner.at("(") else scanner.require(WORD, "a pattern")[0]
        with scanner.nested():
            fields = [self._pattern() for _ in (scanner.items(")") if scanner.accept("(") else ())]
        return s.Destructure(name, fields, span)
