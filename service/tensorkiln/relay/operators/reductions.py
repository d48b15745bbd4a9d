"""Operators that combine or order the elements along some axes."""

from dataclasses import dataclass
from typing import Literal

from tensorkiln.relay.operators.registry import Ints, OutDtype, operator
from tensorkiln.relay.operators.sizes import (
    agree_all,
    axes_of,
    axis_of,
    broadcast,
    product,
    replaced,
    require,
    same_dtype,
)
from tensorkiln.relay.types import TensorType, TupleType, Type, WideSize


@dataclass(frozen=True)
class Reduction:
    axis: Ints = ()
    keepdims: bool = False
    exclude: bool = False

    def axes(self, rank: int) -> tuple[int, ...]:
        listed = axes_of(self.axis, rank)
        return tuple(i for i in range(rank) if not listed or (i in listed) != self.exclude)


@operator("sum", "mean", "max", "min", "prod")
def reduce(x: TensorType, *, over: Reduction) -> TensorType:
    axes = over.axes(x.rank)
    kept = [1 if i in axes else n for i, n in enumerate(x.shape) if over.keepdims or i not in axes]
    return TensorType(kept, x.dtype)


@operator("all", "any")
def quantify(x: TensorType, *, over: Reduction) -> Type:
    require(x.dtype == "bool", "the operand must be bool")
    return reduce(x, over=over)


@operator("argmax", "argmin")
def arg_reduce(x: TensorType, *, over: Reduction, select_last_index: bool = False) -> Type:
    require(all(x.shape[axis] != 0 for axis in over.axes(x.rank)), "the axis is empty")
    is_wide = x.rank and isinstance(x.shape[0], WideSize)
    return TensorType(reduce(x, over=over).shape, "int64" if is_wide else "int32")


@operator("variance")
def variance(x: TensorType, mean: TensorType, *, over: Reduction, unbiased: bool = False) -> Type:
    same_dtype(x, mean)
    agree_all(x.shape, broadcast(x.shape, mean.shape))
    return reduce(x, over=over)


@operator("cumsum", "cumprod")
def scan(
    x: TensorType, *, axis: int | None = None, dtype: OutDtype = "", exclusive: bool | None = None
) -> Type:
    if axis is None:
        return TensorType([product(x.shape)], dtype or x.dtype)
    axis_of(axis, x.rank)
    return TensorType(x.shape, dtype or x.dtype)


@operator("sort")
def sort(x: TensorType, *, axis: int = -1, is_ascend: bool = True, dtype: OutDtype = "") -> Type:
    axis_of(axis, x.rank)
    return x


@operator("argsort")
def argsort(x: TensorType, *, axis: int = -1, is_ascend: bool = True, dtype: OutDtype = "") -> Type:
    axis_of(axis, x.rank)
    return TensorType(x.shape, dtype or "int32")


@operator("topk")
def topk(
    x: TensorType,
    *,
    k: int,
    axis: int = -1,
    ret_type: Literal["both", "values", "indices"] = "both",
    is_ascend: bool = False,
    dtype: OutDtype = "",
) -> Type:
    size = x.shape[axis_of(axis, x.rank)]
    require(not isinstance(size, int) or k <= size, f"k={k} is more than the axis holds")
    shape = replaced(x.shape, axis, k if k > 0 else size)
    values, indices = TensorType(shape, x.dtype), TensorType(shape, dtype or "int32")
    return {"both": TupleType([values, indices]), "values": values, "indices": indices}[ret_type]
