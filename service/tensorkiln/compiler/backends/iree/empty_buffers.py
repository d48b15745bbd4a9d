"""Keep a Vulkan kernel from being bound to no bytes, which IREE's runtime refuses.

With open sizes that is common: `x[1:]` is empty where the length is 1. So every buffer of an open
size gets a spare byte, and an empty range becomes the first byte of its buffer.
"""

from iree.compiler import ir
from iree.compiler.dialects import arith

from tensorkiln.compiler.backends.iree.walking import maker_of, operations_named


def bind_a_spare_byte(module: ir.OpView) -> None:
    """For a module at the end of IREE's `executable-sources` phase."""
    for allocation in operations_named(module, "stream.resource.alloca"):
        if _is_open(size := allocation.operands[0]):
            with ir.InsertionPoint(allocation), allocation.location:
                allocation.operands[0] = arith.addi(size, arith.constant(size.type, 1))
    for view in operations_named(module, "stream.resource.subview"):
        _avoid_empty_range(view, offset_at=2, length_at=3, place=view)
    for execution in operations_named(module, "stream.cmd.execute"):
        for dispatch in operations_named(execution.opview, "stream.cmd.dispatch"):
            count = len(dispatch.opview.resources)  # its last operands are offsets, then lengths
            for at in range(len(dispatch.operands))[-count:]:
                _avoid_empty_range(dispatch, offset_at=at - count, length_at=at, place=execution)


def _avoid_empty_range(
    op: ir.Operation, offset_at: int, length_at: int, place: ir.Operation
) -> None:
    offset, length = op.operands[offset_at], op.operands[length_at]
    if _is_open(length):
        with ir.InsertionPoint(place), op.location:
            zero, one = (arith.constant(length.type, number) for number in (0, 1))
            is_empty = arith.cmpi(arith.CmpIPredicate.eq, length, zero)
            op.operands[offset_at] = arith.select(is_empty, zero, offset)
            op.operands[length_at] = arith.select(is_empty, one, length)


def _is_open(size: ir.Value) -> bool:
    return maker_of(size) != "arith.constant"
