"""A sort used to have no comparator: it put its first operand in ascending order."""

from tensorkiln.compiler.frontends.hlo.rewriting import Builder, rewrites
from tensorkiln.compiler.frontends.hlo.syntax.shapes import Array
from tensorkiln.compiler.frontends.hlo.syntax.tree import Computation, Instruction


@rewrites("sort")
def add_comparators(old: Instruction, build: Builder) -> None:
    if "to_apply" not in old.callees:
        build.upgraded("sort now names its comparator")
        old.callees["to_apply"] = [_ascending(build, old.operands)]
        old.attributes["is_stable"] = "true"


def _ascending(build: Builder, operands: list[Instruction]) -> Computation:
    """A comparator of the first operand alone, in which NaNs and signed zeros have their place."""
    order = {"type": "TOTALORDER"} if operands[0].array.is_float else {}
    return build.computation(
        [Array(operand.array.element) for operand in operands for _ in range(2)],
        lambda inner, pairs: inner.add(
            "compare", Array("pred"), *pairs[:2], direction="LT", **order
        ),
    )
