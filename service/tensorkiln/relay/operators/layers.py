"""Matrix products, normalisations and the other layers without a window."""

from dataclasses import dataclass

from tensorkiln.relay.operators.registry import Count, Ints, OutDtype, operator
from tensorkiln.relay.operators.sizes import (
    Mismatch,
    agree,
    agree_all,
    axes_of,
    axis_of,
    broadcast,
    divided,
    require,
    same_dtype,
)
from tensorkiln.relay.types import TensorType, TupleType, Type


def product_dtype(data: TensorType, weight: TensorType, out_dtype: str) -> str:
    """Integers of different kinds may meet in a product, as uint8 data and int8 weights do."""
    if not out_dtype and not ("int" in data.dtype and "int" in weight.dtype):
        same_dtype(data, weight)
    require("bool" not in (data.dtype, weight.dtype, out_dtype), "bool has no products")
    return out_dtype or data.dtype


def _matmul_weight(
    data: TensorType,
    *,
    units: int | None,
    transpose_a: bool = False,
    transpose_b: bool = True,
    **_: object,
) -> list[Type]:
    if units is None or data.rank < 1 + transpose_a:
        return []
    shape = [data.shape[-2 if transpose_a else -1], units]
    return [TensorType(shape[::-1] if transpose_b else shape, data.dtype)]


@operator("nn.matmul", weights=_matmul_weight)
def matmul(
    data: TensorType,
    weight: TensorType,
    *,
    units: int | None = None,
    out_dtype: OutDtype = "",
    transpose_a: bool = False,
    transpose_b: bool = False,
) -> Type:
    require(data.rank >= 1 + transpose_a, "the data's rank is too low")
    require(weight.rank == 2, "the weight must have rank 2")
    *rows, inner = (*data.shape[:-2], *data.shape[-2:][::-1]) if transpose_a else data.shape
    depth, columns = weight.shape[::-1] if transpose_b else weight.shape
    agree(inner, depth, "inner sizes")
    if units is not None:
        agree(units, columns, "units and the weight's outputs")
    return TensorType([*rows, columns], product_dtype(data, weight, out_dtype))


@operator("nn.dense", weights=_matmul_weight)
def dense(
    data: TensorType, weight: TensorType, *, units: int | None = None, out_dtype: OutDtype = ""
) -> Type:
    return matmul(data, weight, units=units, out_dtype=out_dtype, transpose_b=True)


@operator("nn.batch_matmul")
def batch_matmul(
    a: TensorType,
    b: TensorType,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    out_dtype: OutDtype = "",
) -> Type:
    require(a.rank == b.rank == 3, "both operands must have rank 3")
    rows, inner = a.shape[:0:-1] if transpose_a else a.shape[1:]
    depth, columns = b.shape[:0:-1] if transpose_b else b.shape[1:]
    try:
        agree(inner, depth, "inner sizes")
    except Mismatch as error:
        if not transpose_b and inner == columns:
            error.help = "TVM up to 0.7 always transposed b; for its text, add transpose_b=True"
        raise
    batch = broadcast(a.shape[:1], b.shape[:1])
    return TensorType([*batch, rows, columns], product_dtype(a, b, out_dtype))


def _channel_vectors(data: TensorType, *, axis: int, **_: object) -> list[Type]:
    return [TensorType([data.shape[axis_of(axis, data.rank)]], data.dtype)] * 4


def _check_vectors(data: TensorType, axis: int, *vectors: TensorType) -> None:
    same_dtype(data, *vectors)
    for vector in vectors:
        require(vector.rank == 1, f"{vector} must be a vector")
        agree_all([data.shape[axis_of(axis, data.rank)]], vector.shape, f"sizes along axis {axis}")


@operator("nn.bias_add", "nn.prelu", weights=_channel_vectors)
def per_channel(data: TensorType, vector: TensorType, *, axis: int = 1) -> Type:
    _check_vectors(data, axis, vector)
    return data


@dataclass(frozen=True)
class Normalisation:
    epsilon: float = 1e-5
    center: bool = True
    scale: bool = True


@operator("nn.batch_norm", weights=_channel_vectors)
def batch_norm(
    data: TensorType,
    gamma: TensorType,
    beta: TensorType,
    mean: TensorType,
    variance: TensorType,
    *,
    norm: Normalisation,
    axis: int = 1,
) -> Type:
    _check_vectors(data, axis, gamma, beta, mean, variance)
    return TupleType([data, mean, variance])


@operator("nn.layer_norm", weights=_channel_vectors)
def layer_norm(
    data: TensorType, gamma: TensorType, beta: TensorType, *, norm: Normalisation, axis: int = -1
) -> Type:
    _check_vectors(data, axis, gamma, beta)
    return data


@operator("nn.instance_norm", weights=_channel_vectors)
def instance_norm(
    data: TensorType, gamma: TensorType, beta: TensorType, *, norm: Normalisation, axis: int = 1
) -> Type:
    return layer_norm(data, gamma, beta, norm=norm, axis=axis)


@operator("nn.group_norm", weights=_channel_vectors)
def group_norm(
    data: TensorType,
    gamma: TensorType,
    beta: TensorType,
    *,
    norm: Normalisation,
    num_groups: Count,
    axis: int = 1,
) -> Type:
    divided(data.shape[axis_of(axis, data.rank)], num_groups, "the channel count")
    return layer_norm(data, gamma, beta, norm=norm, axis=axis)


@operator("nn.l2_normalize")
def l2_normalize(x: TensorType, *, eps: float, axis: Ints = ()) -> Type:
    axes_of(axis, x.rank)
    return x


@operator("nn.lrn")
def lrn(
    x: TensorType,
    *,
    size: Count = 5,
    axis: int = 1,
    bias: float = 2,
    alpha: float = 0.0001,
    beta: float = 0.75,
) -> Type:
    axis_of(axis, x.rank)
    return x


@operator("nn.softmax", "nn.fast_softmax", "nn.log_softmax")
def softmax(x: TensorType, *, axis: int = -1) -> Type:
    axis_of(axis, x.rank)
    return x


@operator("nn.dropout")
def dropout(x: TensorType, *, rate: float = 0.5) -> Type:
    return TupleType([x, x])
