"""Choosing the entry, and keeping the computations that it reaches."""

from graphlib import CycleError, TopologicalSorter

from tensorkiln.compiler.frontends.hlo.syntax.tree import Computation, Module
from tensorkiln.compiler.source import invalid, unsupported

MAX_CALL_DEPTH = 200


def choose_entry(module: Module, name: str) -> None:
    defined = {computation.name: computation for computation in module.computations}
    if name.removeprefix("%") not in defined:
        raise invalid(
            f"there is no computation '{name}' (the module has {', '.join(list(defined)[-20:])})",
            help="the `entry` option picks the computation to compile",
        )
    module.entry = defined[name.removeprefix("%")]


def keep_reachable(module: Module) -> None:
    """Also puts callees first, which XLA's parser and the later passes rely on."""
    graph: dict[Computation, list[Computation]] = {}
    pending = [module.entry]
    while pending:
        if (caller := pending.pop()) not in graph:
            graph[caller] = [
                callee
                for instruction in caller.instructions
                for callees in instruction.callees.values()
                for callee in callees
            ]
            pending += graph[caller]
    try:
        module.computations = list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        chain = " calls ".join(f"'{computation.name}'" for computation in cycle[:10])
        raise invalid(f"HLO has no recursion, but {chain}", cycle[0].at) from None
    depths: dict[Computation, int] = {}
    for caller in module.computations:
        depths[caller] = max((depths[callee] + 1 for callee in graph[caller]), default=0)
        if depths[caller] > MAX_CALL_DEPTH:
            raise unsupported(
                f"computations are nested over {MAX_CALL_DEPTH} levels deep under '{caller.name}'",
                caller.at,
            )
