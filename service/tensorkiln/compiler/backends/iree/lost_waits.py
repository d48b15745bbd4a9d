"""Have each batch of commands wait for the allocations and batches before it in its block.

Where a batch reads a tensor that a branch chose, IREE may have it wait for that tensor in place of
all else. It then runs before its buffers exist, or beside the last turn of its loop.
"""

from collections.abc import Iterable

from iree.compiler import ir

from tensorkiln.compiler.backends.iree.walking import maker_of, operations_named

_BATCH = "stream.cmd.execute"


def restore_lost_waits(module: ir.OpView) -> None:
    """For a module at the end of IREE's `executable-sources` phase."""
    for block in {batch.block for batch in operations_named(module, _BATCH)}:
        pending, reached = _timepoints(block.arguments), set[ir.Value]()
        for op in list(block):
            name, awaited = op.operation.name, _timepoints(op.operands)
            if awaited and name in (_BATCH, "stream.timepoint.await"):
                _add_with_earlier(awaited[0], reached)
                pending = [each for each in pending if each not in reached]
            if awaited and pending and name == _BATCH:
                _wait_for(op, [*awaited, *pending])
                pending = []
            if name in (_BATCH, "stream.resource.alloca"):
                pending += _timepoints(op.results)


def _timepoints(values: Iterable[ir.Value]) -> list[ir.Value]:
    return [value for value in values if str(value.type) == "!stream.timepoint"]


def _add_with_earlier(timepoint: ir.Value, reached: set[ir.Value]) -> None:
    waiting = [timepoint]
    while waiting:
        if (each := waiting.pop()) not in reached:
            reached.add(each)
            if maker_of(each).startswith("stream."):
                waiting += _timepoints(each.owner.operands)


def _wait_for(batch: ir.OpView, timepoints: list[ir.Value]) -> None:
    with ir.InsertionPoint(batch), batch.location:
        join = ir.Operation.create("stream.timepoint.join", [timepoints[0].type], timepoints)
    batch.operands[len(batch.operands) - 1] = join.result
