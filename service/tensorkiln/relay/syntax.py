"""The syntax tree. It is a graph: a node has an identity, and may have many users."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from tensorkiln.relay.errors import Span
from tensorkiln.relay.types import TensorType, Type, TypeVar

Attributes = Mapping[str, object]
"""Each is a number, a flag, a string, None, a tuple of these, a node, or a `Record`."""


@dataclass(frozen=True, eq=False, repr=False)
class Expr:
    span: Span | None = field(default=None, kw_only=True)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}{f' at {self.span}' if self.span else ''}>"


@dataclass(frozen=True, eq=False)
class Var(Expr):
    name: str
    annotation: Type | None = None
    attrs: Attributes = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class GlobalVar(Expr):
    """A global function's identity. Two that merely share a name are different variables."""

    name: str

    def __str__(self) -> str:
        return f"@{self.name}"


@dataclass(frozen=True, eq=False)
class Op(Expr):
    """A bare word: the constructor of that name if the module has one, or else an operator."""

    name: str


@dataclass(frozen=True, eq=False)
class Constant(Expr):
    type: TensorType
    data: bytes | memoryview = field(repr=False)
    """The elements, row-major and little-endian."""


@dataclass(frozen=True, eq=False)
class MetaRef(Expr):
    """A `meta[key][index]` that the text gives no value for."""

    key: str
    index: int

    def __str__(self) -> str:
        return f"meta[{self.key}][{self.index}]"


@dataclass(frozen=True, eq=False, repr=False)
class Call(Expr):
    callee: Expr
    args: Sequence[Expr]
    attrs: Attributes = field(default_factory=dict)


@dataclass(frozen=True, eq=False, repr=False)
class Tuple(Expr):
    fields: Sequence[Expr]


@dataclass(frozen=True, eq=False, repr=False)
class TupleGetItem(Expr):
    value: Expr
    index: int


@dataclass(frozen=True, eq=False, repr=False)
class Binding(Expr):
    """One statement of a `Let`. With no variable, the value is computed for its effects."""

    var: Var | None
    value: Expr


@dataclass(frozen=True, eq=False, repr=False)
class Let(Expr):
    bindings: Sequence[Binding]
    body: Expr


@dataclass(frozen=True, eq=False, repr=False)
class If(Expr):
    condition: Expr
    then: Expr
    otherwise: Expr


@dataclass(frozen=True, eq=False, repr=False)
class Function(Expr):
    params: Sequence[Var]
    body: Expr
    result_type: Type | None = None
    type_params: tuple[TypeVar, ...] = ()
    attrs: Attributes = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Destructure:
    """A pattern for a constructor's fields or, with no constructor, a tuple's."""

    constructor: str | None
    fields: Sequence[Pattern]
    span: Span | None = None


Pattern = Destructure | Var | None
"""None is the wildcard."""


@dataclass(frozen=True, eq=False, repr=False)
class Match(Expr):
    value: Expr
    arms: Sequence[tuple[Pattern, Expr]]
    complete: bool = True
    """False for `match?`."""


@dataclass(frozen=True, eq=False, repr=False)
class RefCreate(Expr):
    value: Expr


@dataclass(frozen=True, eq=False, repr=False)
class RefRead(Expr):
    ref: Expr


@dataclass(frozen=True, eq=False, repr=False)
class RefWrite(Expr):
    ref: Expr
    value: Expr


@dataclass(frozen=True)
class TypeDefinition:
    name: str
    type_params: tuple[TypeVar, ...] = ()
    constructors: Mapping[str, tuple[Type, ...]] = field(default_factory=dict)
    span: Span | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Record:
    """An object of the metadata section, such as a device, with its plain fields."""

    type_key: str
    fields: Mapping[str, str]


@dataclass(frozen=True)
class Verbatim:
    """An attribute's value that TVM prints and cannot read, such as `VirtualDevice(...)`."""

    text: str


ATOMS = (Var, GlobalVar, Op, Constant, MetaRef)


def pattern_variables(pattern: Pattern) -> list[Var]:
    if isinstance(pattern, Destructure):
        return [var for field in pattern.fields for var in pattern_variables(field)]
    return [pattern] if pattern else []
