"""Operators whose result's shape depends on an operand's values.

They compile when those values are known at compile time, as they are when they come from
constants and from the `shape_of` of fixed shapes.
"""

from typing import Literal

from tensorkiln.relay.operators.image import Resampling, resized
from tensorkiln.relay.operators.registry import Dtype, Ints, OutDtype, operator
from tensorkiln.relay.operators.sizes import Mismatch, require_integers, require_scalar
from tensorkiln.relay.types import ANY, Dim, TensorType, Type

_MAX_RANK = 32

STATIC_FORMS = {
    "dyn.reshape": ("reshape", ["newshape"]),
    "dyn.zeros": ("zeros", ["shape"]),
    "dyn.ones": ("ones", ["shape"]),
    "dyn.full": ("full", ["shape"]),
    "dyn.broadcast_to": ("broadcast_to", ["shape"]),
    "dyn.tile": ("tile", ["reps"]),
    "dyn.strided_slice": ("strided_slice", ["begin", "end", "strides"]),
    "dyn.image.resize2d": ("image.resize2d", ["size", "roi"]),
}
"""The plain operator, and the attributes of it that the last operands give."""


def _open_shape(sizes: TensorType) -> list[Dim]:
    require_integers(sizes, "the sizes")
    rank = sizes.shape[0] if sizes.rank == 1 else None
    if not isinstance(rank, int) or rank > _MAX_RANK:
        raise Mismatch(f"the sizes must be a vector of a fixed length, {_MAX_RANK} at most")
    return [ANY] * rank


@operator("dyn.reshape")
def reshape(
    x: TensorType, sizes: TensorType, *, newshape: Ints = (), allowzero: bool = False
) -> Type:
    return TensorType(_open_shape(sizes), x.dtype)


@operator("dyn.zeros", "dyn.ones")
def filled(sizes: TensorType, *, dtype: Dtype, shape: Ints = ()) -> Type:
    return TensorType(_open_shape(sizes), dtype)


@operator("dyn.full")
def full(value: TensorType, sizes: TensorType, *, shape: Ints = (), dtype: OutDtype = "") -> Type:
    return TensorType(_open_shape(sizes), dtype or value.dtype)


@operator("dyn.broadcast_to")
def broadcast_to(
    x: TensorType, sizes: TensorType, *, shape: Ints = (), dtype: OutDtype = ""
) -> Type:
    return TensorType(_open_shape(sizes), x.dtype)


@operator("dyn.tile")
def tile(x: TensorType, counts: TensorType, *, reps: Ints = ()) -> Type:
    return TensorType([ANY] * max(x.rank, len(_open_shape(counts))), x.dtype)


@operator("dyn.strided_slice")
def strided_slice(
    x: TensorType,
    begins: TensorType,
    ends: TensorType,
    steps: TensorType,
    *,
    begin: Ints = (),
    end: Ints = (),
    strides: Ints = (),
    axes: Ints | None = None,
    slice_mode: Literal["end", "size"] = "end",
) -> Type:
    sliced = _open_shape(begins)[: x.rank]
    return TensorType([*sliced, *x.shape[len(sliced) :]], x.dtype)


@operator("dyn.image.resize2d")
def resize2d(
    x: TensorType, sizes: TensorType, region: TensorType, *, how: Resampling, size: Ints = ()
) -> Type:
    return resized(x, [ANY, ANY], how.layout, how.out_dtype)


@operator("arange")
def arange(
    first: TensorType,
    limit: TensorType,
    stride: TensorType,
    *,
    dtype: Dtype,
    start: object = None,
    stop: object = None,
    step: object = None,
) -> Type:
    for bound in (first, limit, stride):
        require_scalar(bound, "each operand")
    return TensorType([ANY], dtype)
