"""Which tensors share a buffer in IREE's `flow` dialect, and which an update may overwrite."""

from collections.abc import Iterator

from iree.compiler import ir

from tensorkiln.compiler.backends.iree.walking import maker_of

BARRIER = "util.optimization_barrier"
_VIEWS = ("flow.tensor.reshape", "flow.tensor.bitcast", "flow.tensor.tie_shape")
UPDATES = ("flow.dispatch", "flow.tensor.update", "flow.tensor.store")
_LOOPS = ("scf.for", "scf.while")
_CONTROL_FLOW = (*_LOOPS, "scf.condition", "scf.yield", "arith.select")
# What any other operation gives may be the buffer of an input, a global or a loop's earlier state.
OWNERS = (
    *(BARRIER, *_VIEWS, *UPDATES, "arith.constant"),
    *(f"flow.tensor.{name}" for name in ("clone", "empty", "slice", "splat")),
)


def may_overwrite(update: ir.Operation, source: ir.Value) -> bool:
    maker = maker_of(source)
    # A global's readers are in other functions, some of which IREE will join to this one.
    if maker == "util.global.load" or _is_chosen(source) or _repeats_without(update, source):
        return False
    readers = {
        use.owner.operation
        for use in uses_of(source)
        # Each update of a splat gets a new one.
        if not (maker == "flow.tensor.splat" and is_update(use)) and use.owner.operation != update
    }
    is_passed_on = any(reader.name in _CONTROL_FLOW for reader in readers)
    return maker == "flow.tensor.empty" or (
        not is_passed_on and _needs_all_earlier(update, readers)
    )


def _is_chosen(value: ir.Value) -> bool:
    """Whether it is one of several tensors, which may have other uses."""
    if maker_of(value) != "scf.if":
        return maker_of(value) == "arith.select"
    blocks = [region.blocks[0] for region in value.owner.regions]
    given = [block.operations[-1].operands[value.result_number] for block in blocks]
    return any(
        is_shared(each) or _block_of([*views_of(each)][-1]) != block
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


def updated_operands(op: ir.OpView) -> set[int]:
    """The positions of the operands that it may overwrite."""
    if op.operation.name != "flow.dispatch":
        return {int(op.operation.name == "flow.tensor.store")}
    first = op.attributes["operandSegmentSizes"][0]  # the workload comes before the arguments
    ties = op.attributes.get("tied_operands") or ()
    return {first + index.value for index in ties if index.value >= 0}


def is_update(use: ir.OpOperand) -> bool:
    return use.owner.operation.name in UPDATES and use.operand_number in updated_operands(use.owner)


def is_shared(value: ir.Value) -> bool:
    return isinstance(value.type, ir.RankedTensorType) and any(
        maker_of(each) not in OWNERS or has_several_uses(each) for each in views_of(value)
    )


def has_several_uses(value: ir.Value) -> bool:
    return len(list(value.uses)) > 1


def uses_of(value: ir.Value) -> Iterator[ir.OpOperand]:
    """Of the value, and of every view of it."""
    for use in value.uses:
        yield from uses_of(use.owner.result) if use.owner.operation.name in _VIEWS else [use]


def views_of(value: ir.Value) -> Iterator[ir.Value]:
    """The value, then each one of which the last is only another view."""
    yield value
    while maker_of(value) in _VIEWS:
        yield (value := value.owner.operands[0])
