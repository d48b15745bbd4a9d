"""Run commands in turn where IREE would run them at once on the same bytes.

It compares a command only with the last one before it that wrote to a buffer. So the first part of
a concatenation may be read while it is still being written.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from iree.compiler import ir

from tensorkiln.compiler.backends.iree.walking import maker_of, operations_named

_WRITE = 2  # the bit, in `resource_accesses`


class _Access(NamedTuple):
    command: ir.OpView
    start: float
    stop: float
    writes: bool


def order_racing_commands(module: ir.OpView) -> None:
    """For a module at the end of IREE's `executable-sources` phase."""
    for wave in operations_named(module, "stream.cmd.concurrent"):
        *commands, _ = wave.regions[0].blocks[0]
        if _have_a_race(commands):
            for command in commands:
                command.move_before(wave)
            wave.erase()


def _have_a_race(commands: list[ir.OpView]) -> bool:
    by_buffer = defaultdict(list)
    for command in commands:
        for buffer, offset, length, writes in _ranges(command):
            start, size = _number(offset), _number(length)
            stop = math.inf if start is None or size is None else start + size
            by_buffer[buffer].append(_Access(command, start or 0, stop, writes))
    return any(
        (a.writes or b.writes) and a.start < b.stop and b.start < a.stop and a.command != b.command
        for accesses in by_buffer.values()
        for a, b in combinations(accesses, 2)
    )


def _ranges(op: ir.OpView) -> Iterator[tuple[ir.Value, ir.Value, ir.Value, bool]]:
    """Each is a buffer, an offset, a length, and whether it is written."""
    match op.operation.name:
        case "stream.cmd.copy":
            yield op.source, op.source_offset, op.length, False
            yield op.target, op.target_offset, op.length, True
        case "stream.cmd.fill":
            yield op.target, op.target_offset, op.target_length, True
        case "stream.cmd.dispatch":
            writes = (bool(each.value & _WRITE) for each in op.attributes["resource_accesses"])
            yield from zip(
                op.resources, op.resource_offsets, op.resource_lengths, writes, strict=True
            )


def _number(value: ir.Value) -> int | None:
    is_known = maker_of(value) == "arith.constant"
    return int(value.owner.attributes["value"].value) if is_known else None
