"""An operator is declared by its shape rule.

The rule's positional parameters are the operands' types. Its keyword-only parameters are the
attributes, with their kinds and defaults; a dataclass among them stands for all its fields.
"""

from __future__ import annotations

import dataclasses
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, ValidationError

from tensorkiln.relay.errors import Span, TypeCheckError
from tensorkiln.relay.metadata import no_value
from tensorkiln.relay.operators.sizes import Mismatch
from tensorkiln.relay.syntax import Attributes, MetaRef
from tensorkiln.relay.types import DTYPE_ALIASES, DTYPE_BYTES, TensorType, TupleType, Type
from tensorkiln.schema.problem import suggestion

# Each spelling that a device hint's attributes have had.
_HINT = re.compile(
    r"(src_|dst_)?(virtual_device|se_scope|device_type|dev_type)|is_fixed|constrain_(result|body)"
)


def _dtype(name: str) -> str:
    if DTYPE_ALIASES.get(name, name) not in DTYPE_BYTES:
        raise ValueError(f"the dtypes are {', '.join(DTYPE_BYTES)}")
    return DTYPE_ALIASES.get(name, name)


def _as_list(value: object) -> object:
    return () if value is None else value if isinstance(value, tuple | list) else (value,)


Dtype = Annotated[str, AfterValidator(_dtype)]
OutDtype = Annotated[str, AfterValidator(lambda name: "" if name in ("", "void") else _dtype(name))]
"""Empty for "as the input"."""
Size = Annotated[int, Field(ge=0)]
Count = Annotated[int, Field(gt=0)]
Ints = Annotated[tuple[int, ...], BeforeValidator(_as_list)]
Sizes = Annotated[tuple[Size, ...], BeforeValidator(_as_list)]
Counts = Annotated[tuple[Count, ...], BeforeValidator(_as_list)]
Floats = Annotated[tuple[float, ...], BeforeValidator(_as_list)]

Rule = Callable[..., Type]
Weights = Callable[..., Sequence[Type]]
R = TypeVar("R", bound=Rule)


@dataclasses.dataclass(frozen=True)
class Operator:
    name: str
    rule: Rule
    weights: Weights | None = None
    """From the first operand's type and the attributes, the types of those after it."""
    is_identity: bool = False
    """It returns its operand, of whatever type, and its attributes are free-form hints."""

    @cached_property
    def operands(self) -> list[inspect.Parameter]:
        return [p for p in _parameters(self.rule) if p.kind is not p.KEYWORD_ONLY]

    @cached_property
    def attributes(self) -> dict[str, inspect.Parameter]:
        return {
            field.name: field
            for keyword in _parameters(self.rule)[len(self.operands) :]
            for field in (_parameters(keyword.annotation) if _is_record(keyword) else [keyword])
        }

    @property
    def kinds(self) -> dict[str, object]:
        kinds = {name: field.annotation for name, field in self.attributes.items()}
        return {name: int if kind in (Size, Count) else kind for name, kind in kinds.items()}

    def bind(self, operand_count: int, attrs: Attributes, span: Span | None) -> Application:
        """Check one call's attributes, and fill in the defaults."""
        required = sum(operand.default is operand.empty for operand in self.operands)
        if not required <= operand_count <= len(self.operands):
            names = ", ".join(operand.name for operand in self.operands)
            raise TypeCheckError(
                f"{self.name} takes {len(self.operands)} operands ({names}), not {operand_count}",
                span,
            )
        if self.is_identity:
            is_hint = self.name in ("on_device", "device_copy")
            for name in (name for name in attrs if is_hint and not _HINT.fullmatch(name)):
                raise TypeCheckError(f"{self.name} has no attribute {name!r}", span)
            return Application(self, attrs, span)
        for name in sorted(attrs.keys() - self.attributes.keys()):
            raise TypeCheckError(
                f"{self.name} has no attribute {name!r}{suggestion(name, self.attributes)}",
                span,
                help=f"its attributes are: {', '.join(self.attributes) or 'none'}",
            )
        values = {name: self._value(field, attrs, span) for name, field in self.attributes.items()}
        for keyword in filter(_is_record, _parameters(self.rule)[len(self.operands) :]):
            fields = {
                field.name: values.pop(field.name) for field in _parameters(keyword.annotation)
            }
            values[keyword.name] = keyword.annotation(**fields)
        return Application(self, values, span)

    def _value(self, field: inspect.Parameter, attrs: Attributes, span: Span | None) -> Any:
        if field.name not in attrs:
            if field.default is field.empty:
                raise TypeCheckError(f"{self.name} needs the attribute {field.name!r}", span)
            return field.default
        value = attrs[field.name]
        if isinstance(value, MetaRef) and field.annotation is not object:
            raise TypeCheckError(*no_value(value))
        try:
            return _adapter(field.annotation).validate_python(value)
        except ValidationError as error:
            reason = error.errors()[0]["msg"].removeprefix("Value error, ").replace("Input", "it")
            shown = list(value) if isinstance(value, tuple) else value
            raise TypeCheckError(f"{self.name}: {field.name}={shown!r}: {reason}", span) from None


@dataclasses.dataclass(frozen=True)
class Application:
    """An operator with one call's attributes."""

    operator: Operator
    attrs: Mapping[str, Any]
    span: Span | None

    def result(self, operands: Sequence[Type]) -> Type:
        return self._apply(self.operator.rule, operands)

    def weights(self, data: Type) -> Sequence[Type]:
        return self._apply(self.operator.weights, [data]) if self.operator.weights else ()

    def _apply(self, rule: Callable[..., _Result], operands: Sequence[Type]) -> _Result:
        try:
            for operand, parameter in zip(operands, self.operator.operands, strict=False):
                if parameter.annotation is not TupleType:
                    if not isinstance(operand, TensorType):
                        raise Mismatch(f"{parameter.name} must be a tensor")
                elif (
                    not isinstance(operand, TupleType)
                    or not operand.fields
                    or not all(isinstance(field, TensorType) for field in operand.fields)
                ):
                    raise Mismatch(f"{parameter.name} must be a tuple of tensors")
            return rule(*operands, **self.attrs)
        except Mismatch as error:
            shown = f" of {' and '.join(map(str, operands))}" if operands else ""
            raise TypeCheckError(
                f"{self.operator.name}{shown}: {error}", self.span, error.help
            ) from None


_Result = TypeVar("_Result")
OPERATORS: dict[str, Operator] = {}


def operator(
    *names: str, weights: Weights | None = None, is_identity: bool = False
) -> Callable[[R], R]:
    def register(rule: R) -> R:
        for name in names:
            if name in OPERATORS:
                raise RuntimeError(f"operator {name} is registered twice")
            OPERATORS[name] = Operator(name, rule, weights, is_identity)
        return rule

    return register


def find_operator(name: str, span: Span | None) -> Operator:
    if name not in OPERATORS:
        raise TypeCheckError(f"unknown operator {name!r}{suggestion(name, OPERATORS)}", span)
    return OPERATORS[name]


@cache
def _parameters(function: Callable[..., object]) -> list[inspect.Parameter]:
    return list(inspect.signature(function).parameters.values())


def _is_record(keyword: inspect.Parameter) -> bool:
    return dataclasses.is_dataclass(keyword.annotation)


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
