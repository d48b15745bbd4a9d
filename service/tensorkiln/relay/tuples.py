"""The flat calling convention, for Relay's types. The order is that of every signature."""

from collections.abc import Iterable

from tensorkiln.errors import ArgumentError
from tensorkiln.relay.errors import TypeCheckError
from tensorkiln.relay.syntax import Expr, Tuple, TupleGetItem
from tensorkiln.relay.types import TensorType, TupleType, Type
from tensorkiln.schema import signature
from tensorkiln.schema.flattening import put_together, take_apart


def signature_node(type_: Type, name: str | None = None) -> signature.Node:
    if isinstance(type_, TupleType):
        return signature.Tuple(name=name, items=[signature_node(field) for field in type_.fields])
    if not isinstance(type_, TensorType):
        raise TypeCheckError(f"{type_} is neither a tensor nor a tuple")
    shape = [int(size) if isinstance(size, int) else None for size in type_.shape]
    return signature.Tensor(name=name, dtype=type_.dtype, shape=shape)


def flatten_tuple_type(type_: Type) -> list[TensorType]:
    """The tensor types in a nest of tuples, depth-first and left to right."""
    return [TensorType(leaf.shape, leaf.dtype) for leaf in signature.leaves(signature_node(type_))]


def from_tuple_type(type_: Type, expr: Expr) -> list[Expr]:
    """The expressions that reach each tensor in `expr`, which has that type."""
    return list(take_apart(signature_node(type_), expr, _item))


def to_tuple_type(type_: Type, items: Iterable[Expr]) -> Expr:
    """Nest one expression for each tensor of the type: the inverse of `from_tuple_type`."""
    given, wanted = list(items), len(flatten_tuple_type(type_))
    if len(given) != wanted:
        raise ArgumentError(f"{type_} holds {wanted} tensors, and {len(given)} were given")
    return put_together(signature_node(type_), iter(given), Tuple)


def _item(value: Expr, index: int) -> Expr:
    if isinstance(value, Tuple) and index < len(value.fields):
        return value.fields[index]
    return TupleGetItem(value, index)
