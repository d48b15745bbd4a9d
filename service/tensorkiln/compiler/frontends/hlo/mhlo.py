"""The MHLO operations that the converter leaves, as their twins in CHLO."""

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import chlo

from tensorkiln.compiler.mlir import operations, position, replace
from tensorkiln.compiler.source import unsupported

_UNARY = ("acos", "acosh", "asin", "asinh", "atanh", "cosh", "erf", "sinh")


def replace_mhlo(module: ir.Module) -> None:
    for op in operations(module):
        dialect, _, name = op.operation.name.partition(".")
        if dialect == "mhlo" and name != "return":
            with ir.InsertionPoint(op), op.location:
                replace(op, _twin(op, name))


def _twin(op: ir.OpView, name: str) -> list[ir.Value]:
    if name in _UNARY:
        return [getattr(chlo, name)(op.operands[0])]
    if name == "topk":
        return list(chlo.TopKOp(op.operands[0], op.attributes["k"]).results)
    raise unsupported(f"{name} has no equivalent in StableHLO", position(op.location))
