"""CHLO's top_k finds only the largest values, so a search for the smallest becomes a sort."""

from tensorkiln.compiler.frontends.hlo.rewriting import Builder, rewrites
from tensorkiln.compiler.frontends.hlo.syntax.shapes import Tuple
from tensorkiln.compiler.frontends.hlo.syntax.tree import Instruction
from tensorkiln.compiler.frontends.hlo.upgrades.comparators import ascending


@rewrites("custom-call")
def restore_top_k(old: Instruction, build: Builder) -> Instruction | None:
    """XLA's CPU and GPU pipelines turn a topk into a call of their own routine."""
    if old.attributes.get("custom_call_target") not in ('"TopK"', '"__gpu$TopK"'):
        return None
    values = old.shape.items[0] if isinstance(old.shape, Tuple) and old.shape.items else None
    if len(old.operands) != 1 or values is None or isinstance(values, Tuple) or not values.sizes:
        raise old.error("takes one array, and gives its largest values and their indices")
    return build.add("topk", old.shape, *old.operands, k=values.sizes[-1], largest="true")


@rewrites("topk")
def sort_for_smallest(old: Instruction, build: Builder) -> Instruction | None:
    values, k = old.operands[0], old.integer("k")
    shape = values.array
    if not shape.rank or not shape.is_static or not 0 <= k <= shape.sizes[-1]:
        raise old.error(f"cannot take {k} values from the last dimension of {shape}")
    if old.attributes.get("largest", "true") != "false":
        return None
    axis = shape.rank - 1
    operands = [values, build.add("iota", shape.of("s32"), iota_dimension=axis)]
    ordered = build.add(
        "sort",
        Tuple(tuple(operand.shape for operand in operands)),
        *operands,
        dimensions=[axis],
        is_stable="true",
        to_apply=ascending(build, operands),
    )
    spans = [(0, size) for size in [*shape.sizes[:-1], k]]
    return build.pack([build.slice(each, spans) for each in build.unpack(ordered)])
