"""Operators that make tensors, or rearrange their elements."""

import functools
import itertools
import re
from typing import Literal

from tensorkiln.relay.operators.registry import (
    Count,
    Counts,
    Dtype,
    Ints,
    OutDtype,
    Size,
    Sizes,
    operator,
)
from tensorkiln.relay.operators.sizes import (
    agree,
    agree_all,
    axes_of,
    axis_of,
    broadcast,
    divided,
    product,
    replaced,
    require,
    require_scalar,
    same_dtype,
    tensors,
)
from tensorkiln.relay.types import Dim, TensorType, TupleType, Type

_LAYOUT_PART = re.compile(r"([A-Z])|([1-9]\d{0,8})([a-z])")
_MAX_PARTS = 1 << 16
_MAX_NEW_AXES = 32


@operator("zeros", "ones")
def filled(*, shape: Sizes, dtype: Dtype) -> Type:
    return TensorType(shape, dtype)


@operator("full")
def full(value: TensorType, *, shape: Sizes, dtype: OutDtype = "") -> Type:
    require_scalar(value, "the value")
    return TensorType(shape, dtype or value.dtype)


@operator("full_like")
def full_like(x: TensorType, value: TensorType) -> Type:
    require_scalar(value, "the value")
    return x


@operator("shape_of", "vm.shape_of")
def shape_of(x: TensorType, *, dtype: Dtype) -> Type:
    return TensorType([x.rank], dtype)


@operator("ndarray_size")
def ndarray_size(x: TensorType, *, dtype: Dtype) -> Type:
    return TensorType([], dtype)


@operator("reshape")
def reshape(
    x: TensorType, *, newshape: Ints, allowzero: bool = False, reverse: bool = False
) -> Type:
    order = -1 if reverse else 1
    shape = _decode(x.shape[::order], list(newshape[::order]), allowzero)[::order]
    require(shape.count(-1) <= 1, "newshape has -1 twice")
    if -1 in shape:
        rest = product(size for size in shape if size != -1)
        shape[shape.index(-1)] = divided(product(x.shape), rest, "the element count")
    agree(product(x.shape), product(shape), "element counts")
    return TensorType(shape, x.dtype)


def _decode(sizes: tuple[Dim, ...], codes: list[int], allowzero: bool) -> list[Dim]:
    shape: list[Dim] = []
    while codes:
        code, used = codes.pop(0), 1
        require(code >= -4, f"newshape has the unknown code {code}")
        if code > 0 or code == -1 or (code == 0 and allowzero):
            shape.append(code)
        elif code == -4:
            require(sizes and len(codes) >= 2, "-4 needs an axis, and two entries after it")
            factors: list[Dim] = [codes.pop(0), codes.pop(0)]
            require(all(isinstance(n, int) and n >= -1 for n in factors), "-4 needs two sizes")
            require(factors != [-1, -1], "only one factor after -4 may be -1")
            if -1 in factors:
                factors[factors.index(-1)] = divided(sizes[0], -1 * product(factors), "the axis")
            agree(sizes[0], product(factors), "axis and its factors")
            shape += factors
        else:
            used = {0: 1, -2: len(sizes), -3: 2}[code]
            require(used <= len(sizes), f"newshape's {code} runs past the last axis")
            shape += sizes if code == -2 else [product(sizes[:used])]
        sizes = sizes[used:]
    return shape


@operator("contrib_reverse_reshape")
def reverse_reshape(x: TensorType, *, newshape: Ints, allowzero: bool = False) -> Type:
    return reshape(x, newshape=newshape, allowzero=allowzero, reverse=True)


@operator("reshape_like")
def reshape_like(
    x: TensorType,
    like: TensorType,
    *,
    lhs_begin: int = 0,
    lhs_end: int | None = None,
    rhs_begin: int = 0,
    rhs_end: int | None = None,
) -> Type:
    shape = list(x.shape)
    shape[lhs_begin:lhs_end] = like.shape[rhs_begin:rhs_end]
    agree(product(x.shape), product(shape), "element counts")
    return TensorType(shape, x.dtype)


@operator("nn.batch_flatten")
def batch_flatten(x: TensorType) -> Type:
    require(x.rank, "a scalar has no batch axis")
    return TensorType([x.shape[0], product(x.shape[1:])], x.dtype)


@operator("expand_dims")
def expand_dims(x: TensorType, *, axis: int, num_newaxis: Size = 1) -> Type:
    require(num_newaxis <= _MAX_NEW_AXES, f"num_newaxis is over {_MAX_NEW_AXES}")
    axis = axis_of(axis, x.rank + 1)
    return TensorType([*x.shape[:axis], *[1] * num_newaxis, *x.shape[axis:]], x.dtype)


@operator("squeeze")
def squeeze(x: TensorType, *, axis: Ints | None = None) -> Type:
    if axis is None:
        require(
            all(isinstance(n, int) for n in x.shape), "with a `?` size, the axes must be listed"
        )
        return TensorType([size for size in x.shape if size != 1], x.dtype)
    dropped = axes_of(axis, x.rank)
    for index in dropped:
        agree(1, x.shape[index], f"needed and actual sizes of axis {index}")
    return TensorType([size for i, size in enumerate(x.shape) if i not in dropped], x.dtype)


@operator("transpose")
def transpose(x: TensorType, *, axes: Ints = ()) -> Type:
    require(len(axes) in (0, x.rank), f"axes needs {x.rank} entries")
    return TensorType([x.shape[i] for i in axes_of(axes, x.rank)] or x.shape[::-1], x.dtype)


@operator("reverse")
def reverse(x: TensorType, *, axis: int) -> Type:
    axis_of(axis, x.rank)
    return x


@operator("broadcast_to")
def broadcast_to(x: TensorType, *, shape: Sizes, dtype: OutDtype = "") -> Type:
    return broadcast_to_like(x, TensorType(shape))


@operator("broadcast_to_like")
def broadcast_to_like(x: TensorType, like: TensorType) -> Type:
    return TensorType(agree_all(like.shape, broadcast(x.shape, like.shape)), x.dtype)


@operator("tile")
def tile(x: TensorType, *, reps: Counts) -> Type:
    pairs = itertools.zip_longest(x.shape[::-1], reps[::-1], fillvalue=1)
    return TensorType([product(pair) for pair in pairs][::-1], x.dtype)


@operator("repeat")
def repeat(x: TensorType, *, repeats: Count, axis: int) -> Type:
    size = x.shape[axis_of(axis, x.rank)]
    return TensorType(replaced(x.shape, axis, size * repeats), x.dtype)


@operator("concatenate")
def concatenate(parts: TupleType, *, axis: int = 0) -> TensorType:
    fields = tensors(parts)
    others = functools.reduce(agree_all, (replaced(field.shape, axis, 1) for field in fields))
    total: Dim = 0
    for field in fields:
        total = total + field.shape[axis]
    return TensorType(replaced(others, axis, total), same_dtype(*fields))


@operator("stack")
def stack(parts: TupleType, *, axis: int = 0) -> Type:
    fields = tensors(parts)
    shape = functools.reduce(agree_all, (list(field.shape) for field in fields))
    shape.insert(axis_of(axis, len(shape) + 1), len(fields))
    return TensorType(shape, same_dtype(*fields))


@operator("split")
def split(x: TensorType, *, indices_or_sections: Count | tuple[Size, ...], axis: int = 0) -> Type:
    size = x.shape[axis_of(axis, x.rank)]
    if isinstance(indices_or_sections, int):
        require(indices_or_sections <= _MAX_PARTS, f"that is over {_MAX_PARTS} sections")
        sizes = [divided(size, indices_or_sections, "the axis")] * indices_or_sections
    else:
        cuts: list[Dim] = [0, *indices_or_sections, size]
        sizes = [end - start for start, end in itertools.pairwise(cuts)]
        is_ordered = all(not isinstance(part, int) or part >= 0 for part in sizes)
        require(is_ordered, "the cut points must increase, and lie within the axis")
    return TupleType(TensorType(replaced(x.shape, axis, part), x.dtype) for part in sizes)


@operator("meshgrid")
def meshgrid(parts: TupleType, *, indexing: Literal["ij", "xy"] = "ij") -> Type:
    fields = tensors(parts)
    require(all(field.rank <= 1 for field in fields), "each part must be a vector or a scalar")
    shape = [product(field.shape) for field in fields]
    if indexing == "xy":
        shape[:2] = shape[:2][::-1]
    return TupleType([TensorType(shape, same_dtype(*fields))] * len(fields))


@operator("nn.pad")
def pad(
    x: TensorType,
    value: TensorType | None = None,
    *,
    pad_width: tuple[tuple[int, int], ...],
    pad_mode: Literal["constant", "edge", "reflect"] = "constant",
    pad_value: float = 0,
) -> Type:
    if value:
        require_scalar(value, "the value")
    require(len(pad_width) == x.rank, f"pad_width needs {x.rank} pairs")
    shape = [size + sum(pair) for size, pair in zip(x.shape, pad_width, strict=True)]
    require(all(not isinstance(n, int) or n >= 0 for n in shape), "it removes more than there is")
    return TensorType(shape, x.dtype)


@operator("nn.mirror_pad")
def mirror_pad(
    x: TensorType,
    *,
    pad_width: tuple[tuple[Size, Size], ...],
    mode: Literal["SYMMETRIC", "REFLECT"] = "SYMMETRIC",
) -> Type:
    return pad(x, pad_width=pad_width)


def layout_parts(layout: str) -> dict[str, int]:
    """A layout's letters in order. A small letter has its factor, and a capital has 0."""
    found = list(_LAYOUT_PART.finditer(layout))
    parts = {part[1] or part[3]: int(part[2] or 0) for part in found}
    is_whole = "".join(part[0] for part in found) == layout and len(parts) == len(found)
    require(is_whole and all(letter.upper() in parts for letter in parts), f"bad layout {layout!r}")
    return parts


@operator("layout_transform")
def layout_transform(x: TensorType, *, src_layout: str, dst_layout: str) -> Type:
    source, target = layout_parts(src_layout), layout_parts(dst_layout)
    require(len(source) == x.rank, f"layout {src_layout} needs rank {len(source)}")
    require(set(map(str.upper, source)) == set(map(str.upper, target)), "the layouts' axes differ")
    sizes = dict(zip(source, x.shape, strict=True))
    for letter, factor in source.items():
        if factor:
            sizes[letter.upper()] *= agree(factor, sizes[letter], f"sizes of axis {letter}")
    return TensorType(
        [
            factor or divided(sizes[letter], target.get(letter.lower(), 1), f"axis {letter}")
            for letter, factor in target.items()
        ],
        x.dtype,
    )
