"""Let IREE see every use of a buffer, before it decides which tensors to update in place.

It loses track of a buffer in these ways:

- A barrier's result is its operand's buffer, so an update of either shows in the other.
- A kernel that updates one view of it may be reading or updating another.
- A tensor that is returned may no longer count as used.
- To copy the result of a kernel that reads no tensor, it repeats the kernel, and drops the repeat.
- Its scheduler may move an update ahead of an earlier read, unless the update needs what was read.
- A slice that goes back into its own tensor becomes one copy, whose two ranges may overlap.
- A tensor with one use is updated in place, even by each turn of a loop that it is from outside of.

This works on IREE's `flow` dialect, where it is certain which values share a buffer.
"""

from iree.compiler import ir
from iree.compiler.dialects import flow

from tensorkiln.compiler.backends.iree.buffer_uses import (
    BARRIER,
    OWNERS,
    UPDATES,
    has_several_uses,
    is_shared,
    is_update,
    may_overwrite,
    updated_operands,
    uses_of,
    views_of,
)
from tensorkiln.compiler.backends.iree.walking import maker_of, operations_named


def drop_shared_barriers(module: ir.OpView) -> bool:
    """They have done their work by now. Returns whether there were any."""
    has_dropped = False
    for barrier in operations_named(module, BARRIER):
        if any(map(is_shared, barrier.operands)):
            for result, operand in zip(barrier.results, barrier.operands, strict=True):
                result.replace_all_uses_with(operand)
            barrier.erase()
            has_dropped = True
    return has_dropped


def expose_shared_buffers(module: ir.OpView) -> None:
    """For a module with no shared barrier, and whose equal operations have been merged."""
    for kernel in operations_named(module, "flow.dispatch"):
        if not any(isinstance(each.type, ir.RankedTensorType) for each in kernel.operands):
            for result in kernel.results:
                _hide_if_updated(result)
    for update in operations_named(module, "flow.tensor.update"):
        _separate_slice(update.opview)
    for update in operations_named(module, *UPDATES):
        _keep_old_values(update)
    for kernel in operations_named(module, "flow.dispatch"):
        _separate_operands(kernel)
    for export in operations_named(module, "hal.tensor.export"):
        result = export.operands[0]
        *_, source = views = list(views_of(result))
        if maker_of(source) == "hal.tensor.import" or any(map(has_several_uses, views)):
            # A use that comes after every update, and that IREE does not fold away.
            with ir.InsertionPoint(export), export.location:
                export.operands[0] = _barrier(result)


def _hide_if_updated(result: ir.Value) -> None:
    uses = list(uses_of(result))
    if len(uses) > 1 and any(map(is_update, uses)):
        with ir.InsertionPoint.after(result.owner), result.owner.location:
            hidden = _barrier(result)
        result.replace_all_uses_except(hidden, hidden.owner.operation)


def _separate_slice(update: ir.OpView) -> None:
    """Have a slice copied out first, if it may be of the tensor that it goes into."""
    *_, part = views_of(update.update)
    is_new = maker_of(update.target) == "flow.tensor.empty"
    if maker_of(part) == "flow.tensor.slice" and is_shared(update.target) and not is_new:
        place = list(update.operands).index(update.update)
        with ir.InsertionPoint(update), update.location:
            update.operands[place] = _barrier(update.update)


def _keep_old_values(update: ir.OpView) -> None:
    """Have an operation update a copy, unless nothing else can want the values that it replaces."""
    for place in updated_operands(update):
        *_, source = views_of(update.operands[place])
        if not may_overwrite(update.operation, source):
            # This use forces the copy. At the end, it holds up no other work. IREE may read the
            # source through a transfer, and a clone, unlike a barrier, then uses the same one.
            with ir.InsertionPoint.at_block_terminator(update.operation.block), update.location:
                _barrier(source if maker_of(source) in OWNERS else _clone(update, place))


def _separate_operands(kernel: ir.OpView) -> None:
    """Have a kernel update a copy of any buffer that it also has as another operand."""
    updated = updated_operands(kernel)
    sources = [[*views_of(operand)][-1] for operand in kernel.operands]
    for place, source in enumerate(sources):
        others = updated if place not in updated else [each for each in updated if each < place]
        if source in [sources[each] for each in others]:
            # The use after the kernel forces the copy, and the barrier keeps this one off it.
            with ir.InsertionPoint(kernel), kernel.location:
                kernel.operands[place] = _barrier(kernel.operands[place])
            with ir.InsertionPoint.after(kernel), kernel.location:
                _barrier(source)
                if place in updated:
                    _barrier(kernel.operands[place])


def _clone(update: ir.Operation, place: int) -> ir.Value:
    value, op = update.operands[place], update.opview
    if update.name != "flow.dispatch":
        return flow.TensorCloneOp(value, list(op.target_dims)).result
    first = sum(map(_open_axes, list(op.operands)[:place]))
    sizes = list(op.argument_dims)[first : first + _open_axes(value)]
    return flow.TensorCloneOp(value, sizes).result


def _open_axes(value: ir.Value) -> int:
    shape = value.type.shape if isinstance(value.type, ir.RankedTensorType) else []
    return shape.count(ir.ShapedType.get_dynamic_size())


def _barrier(value: ir.Value) -> ir.Value:
    return ir.Operation.create(BARRIER, [value.type], [value]).result
