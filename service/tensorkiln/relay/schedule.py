"""Turning a function's graph into straight-line blocks.

A node is computed once, in the innermost block that holds all its users, and just before the first
of them. The printer, the type checker and the compiler all walk this order, so none of them needs
a level of recursion for each statement.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from tensorkiln.relay import syntax as s
from tensorkiln.relay.errors import RelayError

MAX_NESTING = 100


@dataclass(eq=False)
class Block:
    result: s.Expr
    parent: Block | None = None
    depth: int = 0
    statements: list[s.Expr] = field(default_factory=list)
    """Every node but the atoms, each after its operands."""


class Schedule:
    def __init__(self, function: s.Function) -> None:
        self.blocks: dict[s.Expr, list[Block]] = {}
        """The blocks inside each function, let, if and match."""
        self.uses: Counter[s.Expr] = Counter()
        """Every node, atoms too, with how often it is used."""
        order = _operands_first(function)
        homes: dict[s.Expr, Block] = {function: Block(function)}
        for node in reversed(order):
            home = homes[node]
            placed = [(operand, home) for operand in operands(node)]
            for body in _bodies(node):
                if home.depth > 2 * MAX_NESTING:  # a branch and its `let` count as two
                    raise RelayError(f"blocks nest more than {MAX_NESTING} deep", node.span)
                block = Block(body[-1], home, home.depth + 1)
                self.blocks.setdefault(node, []).append(block)
                placed += [(child, block) for child in body]
            for child, block in placed:
                self.uses[child] += 1
                if not isinstance(child, s.ATOMS):
                    homes[child] = _enclosing(homes.get(child, block), block)
        for node in order:
            homes[node].statements.append(node)


def operands(node: s.Expr) -> Sequence[s.Expr]:
    """What must be computed before the node, whichever way it goes."""
    match node:
        case s.Call():
            return (node.callee, *node.args)
        case s.Tuple():
            return node.fields
        case s.TupleGetItem() | s.Binding() | s.Match() | s.RefCreate():
            return (node.value,)
        case s.If():
            return (node.condition,)
        case s.RefRead():
            return (node.ref,)
        case s.RefWrite():
            return (node.ref, node.value)
    return ()


def _bodies(node: s.Expr) -> list[Sequence[s.Expr]]:
    match node:
        case s.Function():
            return [[node.body]]
        case s.Let():
            return [[*node.bindings, node.body]]
        case s.If():
            return [[node.then], [node.otherwise]]
        case s.Match():
            return [[body] for _, body in node.arms]
    return []


def _children(node: s.Expr) -> Iterator[s.Expr]:
    yield from operands(node)
    for body in _bodies(node):
        yield from body


def _operands_first(root: s.Expr) -> list[s.Expr]:
    order, seen, path = [], {root}, [(root, _children(root))]
    while path:
        node, children = path[-1]
        for child in children:
            if child not in seen and not isinstance(child, s.ATOMS):
                seen.add(child)
                path.append((child, _children(child)))
                break
        else:
            order.append(node)
            path.pop()
    return order


def _enclosing(one: Block, other: Block) -> Block:
    while one is not other:
        if one.depth < other.depth:
            one, other = other, one
        assert one.parent
        one = one.parent
    return one
