"""Pools, with one to three spatial axes."""

from dataclasses import dataclass
from functools import partial

from tensorkiln.relay.operators.registry import Counts, operator
from tensorkiln.relay.operators.sizes import per_axis, placed, require
from tensorkiln.relay.operators.windows import Window, data_axes
from tensorkiln.relay.types import Dim, TensorType, Type


@dataclass(frozen=True, kw_only=True)
class Pool(Window):
    pool_size: Counts
    layout: str = ""
    ceil_mode: bool = False

    def kernel(self, count: int) -> list[Dim]:
        require(self.pool_size, "pool_size is empty")
        return [*per_axis(self.pool_size, count, 1, "pool_size")]


def _sizes(count: int, x: TensorType, layout: str, out_layout: str) -> tuple[list[Dim], list[int]]:
    axes = data_axes(layout, count, x.rank)
    require(data_axes(out_layout or layout, count, x.rank) == axes, "out_layout must be the layout")
    return [x.shape[axis] for axis in axes], axes


def max_pool(count: int, x: TensorType, *, pool: Pool) -> Type:
    sizes, axes = _sizes(count, x, pool.layout, pool.out_layout)
    require(min(pool.padding, default=0) >= 0, "padding is negative")
    sizes[2:] = pool.positions(sizes[2:], pool.kernel(count), pool.ceil_mode)
    return TensorType(placed(sizes, axes), x.dtype)


def avg_pool(count: int, x: TensorType, *, pool: Pool, count_include_pad: bool = False) -> Type:
    return max_pool(count, x, pool=pool)


def adaptive_pool(
    count: int, x: TensorType, *, output_size: Counts = (), layout: str = "", out_layout: str = ""
) -> Type:
    sizes, axes = _sizes(count, x, layout, out_layout)
    if output_size:
        sizes[2:] = per_axis(output_size, count, 1, "output_size")
    return TensorType(placed(sizes, axes), x.dtype)


@operator("nn.global_avg_pool2d", "nn.global_max_pool2d")
def global_pool(x: TensorType, *, layout: str = "", out_layout: str = "") -> Type:
    return adaptive_pool(2, x, output_size=(1,), layout=layout, out_layout=out_layout)


for _count in (1, 2, 3):
    operator(f"nn.max_pool{_count}d")(partial(max_pool, _count))
    operator(f"nn.avg_pool{_count}d")(partial(avg_pool, _count))
    operator(f"nn.adaptive_avg_pool{_count}d", f"nn.adaptive_max_pool{_count}d")(
        partial(adaptive_pool, _count)
    )
