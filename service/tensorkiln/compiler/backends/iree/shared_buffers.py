"""Let IREE see every use of a buffer, before it decides which tensors to update in place.

It loses track of a buffer in five ways. A barrier's result is its operand's buffer, so an update of
either shows in the other. A kernel that updates one view of it may be reading or updating another.
A tensor that is returned may no longer count as used. To copy the result of a kernel that reads no
tensor, it repeats the kernel, and then drops the repeat. And its scheduler may move an update ahead
of an earlier read, unless the update needs what was read. This works on IREE's `flow` dialect,
where the kernels are formed and it is certain which values share a buffer.
"""

from collections.abc import Iterator

from iree.compiler import ir
from iree.compiler.dialects import flow

from tensorkiln.compiler.backends.iree.walking import maker_of, operations_named

_BARRIER = "util.optimization_barrier"
_VIEWS = ("flow.tensor.reshape", "flow.tensor.bitcast", "flow.tensor.tie_shape")
_UPDATES = ("flow.dispatch", "flow.tensor.update", "flow.tensor.store")
_LOOPS = ("scf.for", "scf.while")
_CONTROL_FLOW = (*_LOOPS, "scf.condition", "scf.yield", "arith.select")
# What any other operation gives may be the buffer of an input, a global or a loop's earlier state.
_OWNERS = (
    *(_BARRIER, *_VIEWS, *_UPDATES, "arith.constant"),
    *(f"flow.tensor.{name}" for name in ("clone", "empty", "slice", "splat")),
)


def expose_shared_buffers(module: ir.OpView) -> None:
    for barrier in operations_named(module, _BARRIER):
        if any(map(_is_shared, barrier.operands)):  # it has done its work by now
            for result, operand in zip(barrier.results, barrier.operands, strict=True):
                result.replace_all_uses_with(operand)
            barrier.erase()
    for kernel in operations_named(module, "flow.dispatch"):
        if not any(isinstance(each.type, ir.RankedTensorType) for each in kernel.operands):
            for result in kernel.results:
                _hide_if_updated(result)
    for update in operations_named(module, *_UPDATES):
        _keep_old_values(update)
    for kernel in operations_named(module, "flow.dispatch"):
        _separate_operands(kernel)
    for export in operations_named(module, "hal.tensor.export"):
        result = export.operands[0]
        *_, source = views = list(_views(result))
        if maker_of(source) == "hal.tensor.import" or any(map(_has_several_uses, views)):
            # A use that comes after every update, and that IREE does not fold away.
            with ir.InsertionPoint(export), export.location:
                export.operands[0] = _barrier(result)


def _updated(op: ir.OpView) -> set[int]:
    """The positions of the operands that it may overwrite."""
    if op.operation.name != "flow.dispatch":
        return {int(op.operation.name == "flow.tensor.store")}
    first = op.attributes["operandSegmentSizes"][0]  # the workload comes before the arguments
    ties = op.attributes.get("tied_operands") or ()
    return {first + index.value for index in ties if index.value >= 0}


def _hide_if_updated(result: ir.Value) -> None:
    uses = list(_uses(result))
    if len(uses) > 1 and any(map(_is_update, uses)):
        with ir.InsertionPoint.after(result.owner), result.owner.location:
            hidden = _barrier(result)
        result.replace_all_uses_except(hidden, hidden.owner.operation)


def _keep_old_values(update: ir.OpView) -> None:
    """Have an operation update a copy, unless nothing else can want the values that it replaces."""
    for place in _updated(update):
        *_, source = _views(update.operands[place])
        if not _may_overwrite(update.operation, source):
            # This use forces the copy. At the end, it holds up no other work. IREE may read the
            # source through a transfer, and a clone, unlike a barrier, then uses the same one.
            with ir.InsertionPoint.at_block_terminator(update.operation.block), update.location:
                _barrier(source if maker_of(source) in _OWNERS else _clone(update, place))


def _may_overwrite(update: ir.Operation, source: ir.Value) -> bool:
    maker = maker_of(source)
    # A global's readers are in other functions, some of which IREE will join to this one.
    if maker == "util.global.load" or _is_chosen(source) or _repeats_without(update, source):
        return False
    readers = {
        use.owner.operation
        for use in _uses(source)
        # Each update of a splat gets a new one.
        if not (maker == "flow.tensor.splat" and _is_update(use)) and use.owner.operation != update
    }
    is_passed_on = any(reader.name in _CONTROL_FLOW for reader in readers)
    return maker == "flow.tensor.empty" or (not is_passed_on and _needs_all_earlier(update, readers))


def _is_chosen(value: ir.Value) -> bool:
    """Whether it is one of several tensors, which may have other uses."""
    if maker_of(value) != "scf.if":
        return maker_of(value) == "arith.select"
    blocks = [region.blocks[0] for region in value.owner.regions]
    given = [block.operations[-1].operands[value.result_number] for block in blocks]
    return any(
        _is_shared(each) or _block_of([*_views(each)][-1]) != block
        for each, block in zip(given, blocks, strict=True)
    )


def _repeats_without(op: ir.Operation, value: ir.Value) -> bool:
    """Whether the operation is in a loop, and the value is from outside it."""
    home = _block_of(value)
    while op.block != home and op.parent.name.startswith("scf."):
        if (op := op.parent).name in _LOOPS:
            return True
    return False


def _block_of(value: ir.Value) -> ir.Block:
    return value.owner if isinstance(value.owner, ir.Block) else value.owner.operation.block


def _is_update(use: ir.OpOperand) -> bool:
    return use.owner.operation.name in _UPDATES and use.operand_number in _updated(use.owner)


def _needs_all_earlier(op: ir.Operation, others: set[ir.Operation]) -> bool:
    if any(other.block != op.block for other in others):
        return False
    missing = {other for other in others if other.is_before_in_block(op)}
    seen, waiting = {op}, [op]
    while missing and waiting:
        for operand in waiting.pop().operands:
            if maker_of(operand) and (maker := operand.owner.operation) not in seen:
                seen.add(maker)
                missing.discard(maker)
                if maker.block == op.block and any(m.is_before_in_block(maker) for m in missing):
                    waiting.append(maker)
    return not missing


def _separate_operands(kernel: ir.OpView) -> None:
    """Have a kernel update a copy of any buffer that it also has as another operand."""
    updated = _updated(kernel)
    sources = [[*_views(operand)][-1] for operand in kernel.operands]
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
    return ir.Operation.create(_BARRIER, [value.type], [value]).result


def _is_shared(value: ir.Value) -> bool:
    return isinstance(value.type, ir.RankedTensorType) and any(
        maker_of(each) not in _OWNERS or _has_several_uses(each) for each in _views(value)
    )


def _has_several_uses(value: ir.Value) -> bool:
    return len(list(value.uses)) > 1


def _uses(value: ir.Value) -> Iterator[ir.OpOperand]:
    """Of the value, and of every view of it."""
    for use in value.uses:
        yield from _uses(use.owner.result) if use.owner.operation.name in _VIEWS else [use]


def _views(value: ir.Value) -> Iterator[ir.Value]:
    """The value, then each one of which the last is only another view."""
    yield value
    while maker_of(value) in _VIEWS:
        yield (value := value.owner.operands[0])
