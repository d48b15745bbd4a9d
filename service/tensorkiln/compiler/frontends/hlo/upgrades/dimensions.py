"""Dimension numbers that used to be implied."""

from collections.abc import Callable

from tensorkiln.compiler.frontends.hlo.rewriting import Builder, rewrites
from tensorkiln.compiler.frontends.hlo.syntax.shapes import listed
from tensorkiln.compiler.frontends.hlo.syntax.tree import Instruction


def _broadcast(old: Instruction) -> dict[str, str]:
    rank = old.operands[0].array.rank
    return {"dimensions": listed(range(rank))} if rank in (0, old.array.rank) else {}


def _dot(old: Instruction) -> dict[str, str]:
    """With no dimension numbers a dot is now an outer product; its rank tells which is meant."""
    lhs, rhs = (operand.array.rank for operand in old.operands)
    if any(key.endswith("_dims") for key in old.attributes) or old.array.rank != lhs + rhs - 2:
        return {}
    return {
        "lhs_contracting_dims": listed([lhs - 1]),
        "rhs_contracting_dims": listed([max(rhs - 2, 0)]),
    }


_IMPLIED: dict[str, Callable[[Instruction], dict[str, str]]] = {
    "broadcast": _broadcast,
    "dot": _dot,
    "gather": lambda old: {"index_vector_dim": str(max(old.operands[1].array.rank - 1, 1))},
    "iota": lambda old: {"iota_dimension": "0"} if old.array.rank == 1 else {},
    "map": lambda old: {"dimensions": listed(range(old.array.rank))},
    "sort": lambda old: {"dimensions": listed([old.operands[0].array.rank - 1])},
}


@rewrites(*_IMPLIED)
def state_dimensions(old: Instruction, build: Builder) -> None:
    if old.opcode == "map" and old.array.rank and old.attributes.get("dimensions") == "{}":
        del old.attributes["dimensions"]
    for key, value in _IMPLIED[old.opcode](old).items():
        if key not in old.attributes:
            build.upgraded(f"{old.opcode} now states its {key}")
            old.attributes[key] = value
