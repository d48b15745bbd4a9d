"""Unknown types, and the rules that wait for them."""

from collections import deque
from collections.abc import Callable, Mapping

from tensorkiln.relay import types as t

Rule = Callable[[], None]


class Unknown(t.Type):
    def __init__(self) -> None:
        self.solution: t.Type | None = None
        self.waiting: list[Rule] = []

    def __str__(self) -> str:
        return "_"


def known(type_: t.Type) -> t.Type:
    """The type's outermost form, as far as it is solved."""
    found = type_
    while isinstance(found, Unknown) and found.solution:
        found = found.solution
    while isinstance(type_, Unknown) and type_.solution:
        type_.solution, type_ = found, type_.solution
    return found


def resolved(type_: t.Type, given: Mapping[t.Type, t.Type] | None = None) -> t.Type:
    """The type with every solution filled in, and the type parameters that are `given`."""
    type_ = known(type_)
    if given and isinstance(type_, t.TypeVar):
        return given.get(type_, type_)
    if given and isinstance(type_, t.FuncType):
        given = {name: value for name, value in given.items() if name not in type_.type_params}
    if parts := type_.parts:
        return type_.with_parts(tuple(resolved(part, given) for part in parts))
    return type_


def unknowns(type_: t.Type) -> list[Unknown]:
    return [part for part in resolved(type_).walk() if isinstance(part, Unknown)]


def instantiate(type_: t.Type) -> t.Type:
    """A generic function's type at one use, with fresh unknowns for its parameters."""
    type_ = known(type_)
    if not isinstance(type_, t.FuncType) or not type_.type_params:
        return type_
    plain = t.FuncType(type_.params, type_.result)
    # While its own type is being inferred, a function is used at that type alone.
    return plain if unknowns(plain) else resolved(plain, {p: Unknown() for p in type_.type_params})


class Solver:
    def __init__(self) -> None:
        self._ready: deque[Rule] = deque()

    def unify(self, one: t.Type, other: t.Type) -> bool:
        """Make two types equal, if they can be. `?` fits any size."""
        one, other = known(one), known(other)
        if one is other:
            return True
        if isinstance(one, Unknown):
            return self._solve(one, other)
        if isinstance(other, Unknown):
            return self._solve(other, one)
        if isinstance(one, t.TensorType) and isinstance(other, t.TensorType):
            return (one.dtype, one.rank) == (other.dtype, other.rank) and all(
                a == b or t.ANY in (a, b) for a, b in zip(one.shape, other.shape, strict=True)
            )
        one, other = instantiate(one), instantiate(other)
        if type(one) is not type(other) or len(one.parts) != len(other.parts):
            return False
        same_form = one.with_parts(other.parts) == other
        return same_form and all(map(self.unify, one.parts, other.parts))

    def run(self) -> None:
        """Retry the rules whose unknowns have been solved."""
        while self._ready:
            self._ready.popleft()()

    def _solve(self, unknown: Unknown, solution: t.Type) -> bool:
        if solution.parts and unknown in unknowns(solution):
            return False
        unknown.solution = solution
        self._ready.extend(unknown.waiting)
        return True
