"""A caller's dicts, lists and tuples, to and from the flat calling convention."""

from collections import namedtuple
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from tensorkiln.errors import ArgumentError
from tensorkiln.schema.nesting import Nesting, Tree


def leaves(
    nesting: Nesting, arguments: Sequence[object], keywords: Mapping[str, object]
) -> Iterator[tuple[object, str]]:
    """Each value that the program takes, with its place in the call."""
    if len(arguments) != len(nesting.arguments) or keywords.keys() != nesting.keywords.keys():
        raise ArgumentError(
            f"got {_call(arguments, keywords)}, "
            f"and the program takes {_call(nesting.arguments, nesting.keywords)}"
        )
    for index, (tree, value) in enumerate(zip(nesting.arguments, arguments, strict=True)):
        yield from _leaves(tree, value, f"argument {index}")
    for name, tree in nesting.keywords.items():
        yield from _leaves(tree, keywords[name], f"argument {name}")


def nest(tree: Tree, tensors: Iterator[object]) -> Any:
    items = [nest(item, tensors) for item in tree.items]
    match tree.kind:
        case "tensor":
            return next(tensors)
        case "tuple":
            return tuple(items)
        case "list":
            return items
        case "dict":
            return dict(zip(tree.keys, items, strict=True))
        case "namedtuple":
            return _record_type(*map(str, tree.keys))(*items)
    return None


def _leaves(tree: Tree, value: object, where: str) -> Iterator[tuple[object, str]]:
    if tree.kind == "tensor":
        yield value, where
    elif tree.kind == "none":
        if value is not None:
            raise ArgumentError(f"{where} must be None, as it was when the program was traced")
    elif tree.kind == "dict":
        if not isinstance(value, Mapping) or set(value) != set(tree.keys):
            raise ArgumentError(f"{where} must be a dict with the keys {tree.keys}")
        for key, item in zip(tree.keys, tree.items, strict=True):
            yield from _leaves(item, value[key], f"{where}[{key!r}]")
    elif tree.kind != "unused":
        if not isinstance(value, tuple | list) or len(value) != len(tree.items):
            raise ArgumentError(f"{where} must be a {tree.kind} of {len(tree.items)}")
        if tree.keys and list(getattr(value, "_fields", tree.keys)) != tree.keys:
            raise ArgumentError(f"{where} must have the fields {tree.keys}, in that order")
        for index, (item, each) in enumerate(zip(tree.items, value, strict=True)):
            yield from _leaves(item, each, f"{where}[{index}]")


def _call(arguments: Sequence[object], keywords: Mapping[str, object]) -> str:
    named = f" and the keywords {sorted(keywords)}" if keywords else ""
    return f"{len(arguments)} arguments{named}"


@cache
def _record_type(*fields: str) -> Any:
    return namedtuple("Result", fields, rename=True)
