"""Values that stand in parts on several devices, and fetching just what a device needs."""

from dataclasses import dataclass
from typing import NamedTuple

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from tensorkiln.compiler.composite.constants import constant_window
from tensorkiln.compiler.composite.graph import assign, byte_size, producer, short_name
from tensorkiln.compiler.mlir import replace
from tensorkiln.split.operator import Window


class Shard(NamedTuple):
    device: int
    span: range
    value: ir.Value


@dataclass(frozen=True)
class Sharded:
    dimension: int
    shards: list[Shard]


def on(device: int | None, value: ir.Value) -> ir.Value:
    assign(value.owner, device)
    return value


def narrowed(type_: ir.Type, window: Window) -> ir.Type:
    shape = list(type_.shape)
    shape[window.dimension] = len(window.span)
    return ir.RankedTensorType.get(shape, type_.element_type)


class Shards:
    """Every split value is also joined at once, so the program is valid after each step.

    A split user reads the parts instead, and a join that is left with no user is erased.
    """

    def __init__(self) -> None:
        self._by_join: dict[ir.Value, Sharded] = {}

    def of(self, value: ir.Value) -> Sharded | None:
        return self._by_join.get(value)

    def replace(self, op: ir.OpView, sharded: Sharded) -> None:
        join = stablehlo.concatenate([shard.value for shard in sharded.shards], sharded.dimension)
        self._by_join[join] = sharded
        replace(op, [join])

    def fetch(self, value: ir.Value, window: Window | None, device: int) -> ir.Value:
        """A window of a value, for use on a device. What moves is cut where it stands."""
        sharded = self.of(value)
        if sharded is None:
            return self._cut(value, window)
        parts = []
        for shard, needed in _overlaps(sharded, window):
            if needed is None or len(needed.span) == shard.value.type.shape[needed.dimension]:
                parts.append(shard.value)
            else:
                parts.append(on(shard.device, _slice(shard.value, needed)))
        if len(parts) == 1:
            return parts[0]
        return on(device, stablehlo.concatenate(parts, sharded.dimension))

    def bytes_moved(self, value: ir.Value, window: Window | None, device: int, home: int) -> float:
        """What `fetch` would bring from other devices. A whole value is taken to be at `home`."""
        sharded = self.of(value)
        if sharded is None:
            op = producer(value)
            is_weight = op is not None and short_name(op) == "constant"
            return 0 if is_weight or device == home else _window_bytes(value, window)
        overlaps = _overlaps(sharded, window)
        return sum(_window_bytes(s.value, needed) for s, needed in overlaps if s.device != device)

    def _cut(self, value: ir.Value, window: Window | None) -> ir.Value:
        if window is None or len(window.span) == value.type.shape[window.dimension]:
            return value
        op = producer(value)
        if op is not None and short_name(op) == "broadcast_in_dim" and not self.of(op.operand):
            dimensions, operand = list(op.broadcast_dimensions), op.operand
            if window.dimension in dimensions:
                source = dimensions.index(window.dimension)
                if operand.type.shape[source] > 1:
                    operand = self._cut(operand, Window(source, window.span))
            return stablehlo.broadcast_in_dim(narrowed(value.type, window), operand, dimensions)
        is_converted = op is not None and short_name(op) == "convert"
        if op and is_converted and (weights := constant_window(op.operand, window)) is not None:
            return stablehlo.convert(narrowed(value.type, window), weights)
        constant = constant_window(value, window)
        return _slice(value, window) if constant is None else constant


def _overlaps(sharded: Sharded, window: Window | None) -> list[tuple[Shard, Window | None]]:
    """The shards that a window touches, each with the window in that shard's own terms."""
    if window is None or window.dimension != sharded.dimension:
        return [(shard, window) for shard in sharded.shards]
    found: list[tuple[Shard, Window | None]] = []
    for shard in sharded.shards:
        start, stop = (
            max(shard.span.start, window.span.start),
            min(shard.span.stop, window.span.stop),
        )
        if start < stop:
            span = range(start - shard.span.start, stop - shard.span.start)
            found.append((shard, Window(window.dimension, span)))
    return found


def _window_bytes(value: ir.Value, window: Window | None) -> float:
    if window is None:
        return byte_size(value)
    return float(byte_size(value) * len(window.span) / value.type.shape[window.dimension])


def _slice(value: ir.Value, window: Window) -> ir.Value:
    limits = list(value.type.shape)
    starts = [0] * len(limits)
    starts[window.dimension], limits[window.dimension] = window.span.start, window.span.stop
    return stablehlo.slice(value, starts, limits, [1] * len(limits))
