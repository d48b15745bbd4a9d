"""Give collectives the values that they have on one device, and refuse those that need more."""

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from tensorkiln.compiler.mlir import before, operations, position, replace, zeros
from tensorkiln.compiler.program import Program
from tensorkiln.compiler.source import note, unsupported
from tensorkiln.schema.problem import Fault

_IDS = {"stablehlo.replica_id": "replicas", "stablehlo.partition_id": "partitions"}
_COLLECTIVES = [
    "stablehlo.all_gather",
    "stablehlo.all_reduce",
    "stablehlo.all_to_all",
    "stablehlo.collective_broadcast",
    "stablehlo.collective_permute",
    "stablehlo.cross-replica-sum",
    "stablehlo.reduce_scatter",
]


def single_device(program: Program) -> None:
    attributes = program.module.operation.attributes
    counts = {
        unit: attributes[f"mhlo.num_{unit}"].value
        for unit in _IDS.values()
        if isinstance(attributes.get(f"mhlo.num_{unit}"), ir.IntegerAttr)
    }
    several = " and ".join(f"{count} {unit}" for unit, count in counts.items() if count != 1)
    for op in operations(program.module, *_IDS, *_COLLECTIVES):
        unit = _IDS.get(op.operation.name)
        if counts.get(unit, 1) != 1 if unit else several:
            raise needs_several(op, f"the module is for {several}")
        with before(op):
            replace(op, [zeros(op.result.type)] if unit else _alone(op))
    if several:
        program.notes.append(
            note(f"the module is for {several}, which exchange nothing; this runs on one device")
        )


def needs_several(op: ir.OpView, reason: str) -> Fault:
    return unsupported(
        f"{op.operation.name} needs several replicas or partitions: {reason}",
        position(op.location),
        help="an artifact runs on one device; export the program for one",
    )


def _alone(op: ir.OpView) -> list[ir.Value]:
    is_permute = "source_target_pairs" in op.attributes
    members = op.attributes["source_target_pairs" if is_permute else "replica_groups"]
    if not isinstance(members, ir.DenseIntElementsAttr):
        raise needs_several(op, "its groups span the axes of a mesh")
    if len(members) and (highest := np.max(members)) > 0:
        raise needs_several(op, f"it names device {highest}")
    if is_permute and not len(members):
        return [zeros(op.result.type)]
    values = []
    for operand, result in zip(op.operands, op.results, strict=True):
        if operand.type.shape != result.type.shape:
            raise needs_several(op, f"it makes {result.type} from {operand.type}")
        # A reduction may promote its operand.
        is_same = operand.type == result.type
        values.append(operand if is_same else stablehlo.convert(result.type, operand))
    return values
