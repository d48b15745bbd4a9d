"""A tuple constant, which the converter refuses, becomes a tuple of constants."""

from tensorkiln.compiler.frontends.hlo.rewriting import Builder, rewrites
from tensorkiln.compiler.frontends.hlo.syntax.shapes import Shape, Tuple
from tensorkiln.compiler.frontends.hlo.syntax.tree import Instruction, Literal


@rewrites("constant")
def split_tuple_constants(old: Instruction, build: Builder) -> Instruction | None:
    def make(shape: Shape, literal: Literal) -> Instruction:
        if isinstance(shape, Tuple) and isinstance(literal, list):
            return build.pack(list(map(make, shape.items, literal)))
        constant = build.add("constant", shape)
        constant.literal = literal
        return constant

    return make(old.shape, old.literal) if isinstance(old.literal, list) else None
