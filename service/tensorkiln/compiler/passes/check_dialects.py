"""Refuse operations outside the allowlist: other dialects can name files, flags or native code."""

from tensorkiln.compiler.mlir import operations, position
from tensorkiln.compiler.program import Program
from tensorkiln.compiler.source import unsupported

ALLOWED = ("stablehlo", "chlo", "mhlo", "sdy", "func")


def check_dialects(program: Program) -> None:
    for op in operations(program.module)[:-1]:  # the last is the module itself
        name = op.operation.name
        dialect = name.partition(".")[0]
        if dialect not in ALLOWED:
            raise unsupported(
                f"{name} is in the {dialect} dialect, which is not accepted",
                position(op.location),
                help=f"the dialects are {', '.join(ALLOWED)}",
            )
