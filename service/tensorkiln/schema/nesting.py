"""The `signature` option: how a caller's values nest around a program's flat tensors.

It changes no module, so it is a label of one request, and no part of the cache key.
"""

from __future__ import annotations

from typing import Literal, Self

from pydantic import Field, model_validator

from tensorkiln.schema.model import Input
from tensorkiln.schema.problem import fault
from tensorkiln.schema.signature import Signature

Kind = Literal["tensor", "unused", "none", "tuple", "list", "dict", "namedtuple"]


class Tree(Input):
    kind: Kind = Field(description="`unused` is an argument that the program does not take.")
    items: list[Tree] = []
    keys: list[str | int] = Field([], description="Of a dict or a namedtuple: one for each item.")

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.items and self.kind in ("tensor", "unused", "none"):
            raise ValueError(f"a node of kind {self.kind} has no items")
        wanted = len(self.items) if self.kind in ("dict", "namedtuple") else 0
        if not len(self.keys) == len(set(self.keys)) == wanted:
            raise ValueError(f"this {self.kind} needs {wanted} distinct keys")
        return self

    def count(self, kind: Kind) -> int:
        return (self.kind == kind) + sum(item.count(kind) for item in self.items)


class Nesting(Input):
    """Its tensors, depth-first, are the program's: the arguments', then the keywords'."""

    arguments: list[Tree]
    keywords: dict[str, Tree] = {}
    result: Tree

    @model_validator(mode="after")
    def _uses_every_result(self) -> Self:
        if self.result.count("unused"):
            raise ValueError("only an argument can be unused")
        return self

    def checked(self, signature: Signature) -> Self:
        inputs = sum(tree.count("tensor") for tree in [*self.arguments, *self.keywords.values()])
        outputs = self.result.count("tensor")
        if (inputs, outputs) != (len(signature.flat_inputs), len(signature.flat_outputs)):
            raise fault(
                "invalid_request",
                f"signature: it has {inputs} input and {outputs} result tensors, "
                f"and the program is {signature}",
            )
        return self
