"""Keep a kernel from assuming more alignment than its buffers have.

With IREE's optimisation of bindings off, a kernel is handed a pointer into the middle of a buffer,
such as one row of a scan's result. IREE still marks it as aligned, so a vector store there crashes.
"""

from iree.compiler import ir

from tensorkiln.compiler.backends.iree.walking import known_integer, operations_named

_ASSUMED_BYTES = 64


def drop_false_alignment(host: ir.OpView) -> None:
    """For a module at the end of IREE's `executable-sources` phase."""
    unaligned = {
        (entry.value[0], binding)
        for dispatch in operations_named(host, "stream.cmd.dispatch")
        for binding, offset in enumerate(dispatch.opview.resource_offsets)
        if not _is_aligned(offset)
        for entry in dispatch.attributes["entry_points"]
    }
    symbols = ir.SymbolTable(host.operation)
    for executable, binding in unaligned:
        for subspan in operations_named(symbols[executable], "hal.interface.binding.subspan"):
            if subspan.attributes["binding"].value == binding:
                subspan.attributes["alignment"] = ir.IntegerAttr.get(ir.IndexType.get(), 1)


def _is_aligned(offset: ir.Value) -> bool:
    start = known_integer(offset)
    return start is not None and start % _ASSUMED_BYTES == 0
