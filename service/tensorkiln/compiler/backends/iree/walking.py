"""Finding operations in a module that IREE is compiling."""

from iree.compiler import ir

_EXECUTABLES = ("flow.executable", "hal.executable")


def operations_named(root: ir.OpView, *names: str) -> list[ir.Operation]:
    """In order. Those of the host's code alone, unless `root` is an executable."""
    found: list[ir.Operation] = []

    def visit(op: ir.Operation) -> ir.WalkResult:
        if op.name in names:
            found.append(op)
        is_skipped = op.name in _EXECUTABLES and op != root.operation
        return ir.WalkResult.SKIP if is_skipped else ir.WalkResult.ADVANCE

    root.operation.walk(visit, ir.WalkOrder.PRE_ORDER)
    return found


def in_kernels(module: ir.OpView, name: str) -> list[ir.Operation]:
    """In the kernels of a module that is in the `flow` dialect."""
    executables = operations_named(module, "flow.executable")
    return [op for each in executables for op in operations_named(each.opview, name)]


def is_reduction(generic: ir.Operation) -> bool:
    return any("reduction" in str(kind) for kind in generic.attributes["iterator_types"])


def maker_of(value: ir.Value) -> str:
    """The name of the operation that gives it. Empty for a block's argument."""
    return "" if isinstance(value.owner, ir.Block) else value.owner.operation.name


def known_integer(value: ir.Value) -> int | None:
    is_known = maker_of(value) == "arith.constant"
    return int(value.owner.attributes["value"].value) if is_known else None
