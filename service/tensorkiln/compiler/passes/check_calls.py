"""Refuse calls that cannot be inlined: recursion hangs IREE, and a declaration has no body."""

from graphlib import CycleError, TopologicalSorter

from jaxlib.mlir import ir

from tensorkiln.compiler.mlir import functions, operations, position
from tensorkiln.compiler.program import Program
from tensorkiln.compiler.source import invalid, unsupported


def check_calls(program: Program) -> None:
    defined = functions(program.module)
    calls: dict[str, dict[str, ir.OpView]] = {}
    pending = [program.entry]
    while pending:
        caller = pending.pop()
        if caller in calls:
            continue
        calls[caller] = {op.callee.value: op for op in operations(defined[caller], "func.call")}
        for callee, op in calls[caller].items():
            if defined[callee].is_external:
                raise invalid(f"function @{callee} has no body", position(op.location))
            pending.append(callee)
    try:
        TopologicalSorter(calls).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        raise unsupported(
            f"recursion cannot be compiled: {' calls '.join(f'@{name}' for name in cycle[:10])}",
            position(calls[cycle[0]][cycle[1]].location),
            help="write it as a stablehlo.while loop",
        ) from None
