"""Refuse operations outside the allowlist: other dialects can name files, flags or native code."""

from tensorkiln.compiler.mlir import operations, position
from tensorkiln.compiler.passes.from_shape_dialects import SHAPE_OPERATIONS
from tensorkiln.compiler.program import Program
from tensorkiln.compiler.source import Position, unsupported
from tensorkiln.schema.problem import Fault

ALLOWED = ("stablehlo", "chlo", "mhlo", "sdy", "func")


def check_dialects(program: Program) -> None:
    for op in operations(program.module)[:-1]:  # the last is the module itself
        name = op.operation.name
        dialect = name.partition(".")[0]
        if dialect not in ALLOWED and name not in SHAPE_OPERATIONS:
            raise outside_allowlist(name, position(op.location))


def outside_allowlist(name: str, at: Position | None) -> Fault:
    return unsupported(
        f"{name} is in the {name.partition('.')[0]} dialect, which is not accepted",
        at,
        help=f"the dialects are {', '.join(ALLOWED)}, "
        "and of shape, tensor and arith the operations that compute sizes",
    )
