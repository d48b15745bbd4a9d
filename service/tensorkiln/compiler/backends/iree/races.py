"""Run commands in turn where IREE would run them at once on the same bytes.

It compares a command only with the last one before it that wrote to a buffer. So the first part of
a concatenation may be read while it is still being written.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from iree.compiler import ir

from tensorkiln.compiler.backends.iree.walking import known_integer, operations_named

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


def has_overlapping_copy(module: ir.OpView) -> bool:
    """As far as its offsets are known. A copy's parts run at once, and cannot be put in turn."""
    for copy in operations_named(module, "stream.cmd.copy"):
        op = copy.opview
        first, second, size = map(known_integer, (op.source_offset, op.target_offset, op.length))
        if first is None or second is None or size is None:
            continue
        if op.source == op.target and abs(first - second) < size:
            return True
    return False


def has_overlapping_results(module: ir.OpView) -> bool:
    """Whether a kernel writes two of its results to the same part of a buffer.

    One that is given a whole buffer may add offsets of its own, so that tells nothing.
    """
    for kernel in operations_named(module, "stream.cmd.dispatch"):
        ranges = zip(_ranges(kernel.opview), kernel.opview.resource_sizes, strict=True)
        places = [
            (buffer, offset)
            for (buffer, offset, length, writes), size in ranges
            if writes and length != size and known_integer(length) != 0
        ]
        if len(set(places)) < len(places):
            return True
    return False


def _have_a_race(commands: list[ir.OpView]) -> bool:
    by_buffer = defaultdict(list)
    for command in commands:
        for buffer, offset, length, writes in _ranges(command):
            start, size = known_integer(offset), known_integer(length)
            stop = math.inf if start is None or size is None else start + size
            by_buffer[buffer].append(_Access(command, start or 0, stop, writes))
    return any(
        (a.writes or b.writes) and a.command != b.command
        for accesses in by_buffer.values()
        for a, b in _overlapping(accesses)
    )


def _overlapping(accesses: list[_Access]) -> Iterator[tuple[_Access, _Access]]:
    begun: list[_Access] = []
    for access in sorted(accesses, key=lambda each: (each.start, each.stop)):
        begun = [each for each in begun if each.stop > access.start]
        yield from ((each, access) for each in begun)
        begun.append(access)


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
