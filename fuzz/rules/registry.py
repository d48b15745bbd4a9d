"""The rules of one family, and a weighted choice among those that take a value."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from fuzz.draw import Draw, require
from fuzz.values import Value

T = TypeVar("T")


@dataclass(frozen=True)
class Rule(Generic[T]):
    name: str
    draw: Callable[[Draw, Value], T]
    kinds: str
    traits: frozenset[str]


class Family(Generic[T]):
    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self.weights: dict[Rule[T], float] = {}

    @property
    def names(self) -> list[str]:
        return [rule.name for rule in self.weights]

    def rule(
        self, *traits: str, weight: float = 1, kinds: str = "biufc"
    ) -> Callable[[Callable[[Draw, Value], T]], Callable[[Draw, Value], T]]:
        """Register a function. `kinds` are NumPy's letters for the dtypes that it takes."""

        def register(draw: Callable[[Draw, Value], T]) -> Callable[[Draw, Value], T]:
            name = f"{self._prefix}.{draw.__name__.rstrip('_')}"
            assert all(rule.name != name for rule in self.weights), f"two rules are named {name}"
            self.weights[Rule(name, draw, kinds, frozenset(traits))] = weight
            return draw

        return register

    def choose(self, d: Draw, x: Value, *traits: str) -> Rule[T]:
        fitting = {
            rule: weight * d.favour(rule.name)
            for rule, weight in self.weights.items()
            if x.kind in rule.kinds and rule.traits.issuperset(traits)
        }
        require(fitting)
        rule = d.weighted(fitting)
        require(d.accepts(rule.name))
        return rule
