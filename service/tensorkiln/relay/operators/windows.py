"""What convolutions and pools share: layouts, padding and the number of windows."""

from dataclasses import dataclass

from tensorkiln.relay.operators.registry import Counts, Ints
from tensorkiln.relay.operators.sizes import layout_axes, per_axis, require
from tensorkiln.relay.types import Dim


def spatial_letters(count: int) -> str:
    return "DHW"[-count:]


def data_axes(layout: str, count: int, rank: int) -> list[int]:
    """The batch axis, the channel axis, and then the `count` spatial ones."""
    letters = "NC" + spatial_letters(count)
    return layout_axes(layout or letters, letters, rank)


@dataclass(frozen=True, kw_only=True)
class Window:
    strides: Counts = ()
    padding: Ints = ()
    dilation: Counts = ()
    out_layout: str = ""

    def steps(self, count: int) -> list[int]:
        return per_axis(self.strides, count, 1, "strides")

    def gaps(self, count: int) -> list[int]:
        return per_axis(self.dilation, count, 1, "dilation")

    def pads(self, count: int) -> list[tuple[int, int]]:
        """Before and after, for each spatial axis."""
        if len(self.padding) == 2 * count:
            return list(zip(self.padding[:count], self.padding[count:], strict=True))
        return [(n, n) for n in per_axis(self.padding, count, 0, f"padding, if not {2 * count},")]

    def extents(self, kernel: list[Dim]) -> list[Dim]:
        return [gap * (k - 1) + 1 for k, gap in zip(kernel, self.gaps(len(kernel)), strict=True)]

    def positions(self, sizes: list[Dim], kernel: list[Dim], round_up: bool = False) -> list[Dim]:
        count, found = len(sizes), []
        for size, extent, step, pad in zip(
            sizes, self.extents(kernel), self.steps(count), self.pads(count), strict=True
        ):
            room = size + sum(pad) - extent + (step - 1 if round_up else 0)
            require(not isinstance(room, int) or room >= 0, "the window is larger than the data")
            found.append(room // step + 1)
        return found
