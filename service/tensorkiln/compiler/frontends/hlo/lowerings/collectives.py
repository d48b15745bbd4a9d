"""On one device a collective gives back its operands. A program for several is refused."""

import re

from tensorkiln.compiler.frontends.hlo.opcodes import COLLECTIVES
from tensorkiln.compiler.frontends.hlo.rewriting import Builder, rewrites
from tensorkiln.compiler.frontends.hlo.syntax.shapes import Array, Tuple
from tensorkiln.compiler.frontends.hlo.syntax.tree import Instruction
from tensorkiln.compiler.source import unsupported

_COUNTS = {"replica_count": "replicas", "num_partitions": "partitions"}
_GROUPS = ("replica_groups", "source_target_pairs", "replica_group_ids")


@rewrites(*COLLECTIVES, "replica-id", "partition-id")
def run_on_one_device(old: Instruction, build: Builder) -> Instruction:
    if reason := _needs_several(old, build.module.attributes):
        raise unsupported(
            f"{old} needs several replicas or partitions: {reason}",
            old.at,
            help="an artifact runs on one device; export the program before it is partitioned",
        )
    if not old.operands:
        return build.scalar("u32", 0)
    results = old.operands
    if old.opcode == "collective-permute":
        if "slice_sizes" in old.attributes:
            raise unsupported(f"{old} works in place, which StableHLO cannot express", old.at)
        if "0" not in old.attributes.get("source_target_pairs", ""):
            results = [build.filled(operand.array, 0) for operand in old.operands]
    is_packed = isinstance(old.shape, Tuple) and isinstance(results[0].shape, Array)
    return build.pack(results) if is_packed or len(results) > 1 else results[0]


def _needs_several(old: Instruction, header: dict[str, str]) -> str | None:
    for key, noun in _COUNTS.items():
        is_involved = old.opcode != {"replicas": "partition-id", "partitions": "replica-id"}[noun]
        if is_involved and header.get(key, "1") != "1":
            return f"the module is for {header[key][:20]} {noun}"
    for key in _GROUPS:
        groups = old.attributes.get(key, "{}")
        # Braces list the devices; the compact forms, such as [1,4]<=[4], give counts of them.
        other = r"[1-9]" if groups.startswith("{") else r"(?<![\w'\"])(?:[2-9]|[0-9]{2})"
        if re.search(other, groups.partition("T(")[0]):
            return f"it has {key}={groups[:60]}"
    if old.opcode == "all-to-all" and len(old.operands) > 1 and "dimensions" not in old.attributes:
        return f"it has an operand for each of {len(old.operands)} devices"
    result, operand = old.shape, old.operands[0].shape if old.operands else None
    resizes = old.opcode in ("all-gather", "reduce-scatter")
    if resizes and isinstance(result, Array) and isinstance(operand, Array):
        return f"it turns {operand} into {result}" if result.dims != operand.dims else None
    return None
