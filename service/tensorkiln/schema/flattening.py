"""Moving between nested values and their leaves, in the order of `signature.leaves`."""

from collections.abc import Callable, Iterator
from typing import TypeVar

from tensorkiln.schema.signature import Node, Tensor, Tuple

V = TypeVar("V")


def take_apart(node: Node, value: V, item: Callable[[V, int], V]) -> Iterator[V]:
    """The value's tensors. `item` gives one item of a tuple."""
    if isinstance(node, Tensor):
        yield value
    elif isinstance(node, Tuple):
        for index, each in enumerate(node.items):
            yield from take_apart(each, item(value, index), item)


def put_together(node: Node, leaves: Iterator[V], group: Callable[[list[V]], V]) -> V:
    """The inverse of `take_apart`, for values without tokens. `group` makes a tuple."""
    if isinstance(node, Tuple):
        return group([put_together(item, leaves, group) for item in node.items])
    return next(leaves)
