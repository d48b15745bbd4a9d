"""Drop what says where values live. On one device, every value is whole."""

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from tensorkiln.compiler.calls import inline_region
from tensorkiln.compiler.mlir import before, operations, replace
from tensorkiln.compiler.passes.single_device import needs_several
from tensorkiln.compiler.program import Program

_PLACEMENT_CALLS = {
    "Sharding",
    "SPMDFullToShardShape",
    "SPMDShardToFullShape",
    "LayoutConstraint",
    "MoveToDevice",
    "MoveToHost",
    "annotate_device_placement",
    "xla.sdy.FuncResultSharding",
    "xla.sdy.GlobalToLocalShape",
    "xla.sdy.LocalToGlobalShape",
    "xla.sdy.PropagationBarrier",
    "xla.sdy.ShardingGroup",
}


def drop_sharding(program: Program) -> None:
    # A terminator is erased with its parent.
    for op in [op for op in operations(program.module) if _is_placement(op)]:
        if op.operation.name == "sdy.constant":
            with before(op):
                replace(op, [stablehlo.constant(op.attributes["value"])])
        elif op.regions:
            block = op.regions[0].blocks[0]
            _require_whole(op, list(op.operands), list(block.arguments))
            _require_whole(op, list(op.results), list(block.operations[-1].operands))
            inline_region(op)
        elif op.results:
            _require_whole(op, list(op.operands), list(op.results))
            replace(op, list(op.operands))
        else:
            op.operation.erase()


def _is_placement(op: ir.OpView) -> bool:
    name = op.operation.name
    if name == "stablehlo.custom_call":
        return op.call_target_name.value in _PLACEMENT_CALLS
    return bool(name.startswith("sdy.") and name != "sdy.return")


def _require_whole(op: ir.OpView, values: list[ir.Value], shards: list[ir.Value]) -> None:
    if [value.type for value in values] != [shard.type for shard in shards]:
        raise needs_several(op, "it works on each device's shard of a value")
