"""The qnn operators. A real number is (integer - zero point) * scale."""

from dataclasses import replace
from typing import Literal

from tensorkiln.relay.operators import convolution, elementwise, layers, reshaping
from tensorkiln.relay.operators.convolution import Convolution
from tensorkiln.relay.operators.registry import Dtype, OutDtype, Sizes, operator
from tensorkiln.relay.operators.sizes import (
    agree,
    axis_of,
    product,
    require,
    require_integers,
    require_scalar,
    tensors,
)
from tensorkiln.relay.types import Dim, TensorType, TupleType, Type


def _check(scale: TensorType, zero_point: TensorType, channels: Dim = 1) -> None:
    require(scale.dtype == "float32", "a scale must be float32")
    require(zero_point.dtype == "int32", "a zero point must be int32")
    for parameter in (scale, zero_point):
        require(parameter.rank <= 1, "a scale or zero point must be a scalar or a vector")
        if product(parameter.shape) != 1:
            agree(channels, parameter.shape[0], "channels and the scales or zero points")


def _check_along(x: TensorType, axis: int, scale: TensorType, zero_point: TensorType) -> None:
    is_per_tensor = product([*scale.shape, *zero_point.shape]) == 1
    _check(scale, zero_point, 1 if is_per_tensor else x.shape[axis_of(axis, x.rank)])


@operator("qnn.quantize")
def quantize(
    x: TensorType, scale: TensorType, zero_point: TensorType, *, out_dtype: Dtype, axis: int = -1
) -> Type:
    require("float" in x.dtype, "the data must be floats")
    _check_along(x, axis, scale, zero_point)
    require(
        "int" in out_dtype and "64" not in out_dtype, "out_dtype must be an integer of 8 to 32 bits"
    )
    return TensorType(x.shape, out_dtype)


@operator("qnn.dequantize")
def dequantize(
    x: TensorType,
    scale: TensorType,
    zero_point: TensorType,
    *,
    axis: int = -1,
    out_dtype: OutDtype = "",
) -> Type:
    require_integers(x, "the data")
    _check_along(x, axis, scale, zero_point)
    return TensorType(x.shape, out_dtype or "float32")


@operator("qnn.requantize")
def requantize(
    x: TensorType,
    scale: TensorType,
    zero_point: TensorType,
    out_scale: TensorType,
    out_zero_point: TensorType,
    *,
    out_dtype: Dtype,
    axis: int = -1,
    rounding: Literal["None", "UPWARD", "TONEAREST"] = "None",
    compute_dtype: Literal["None", "int64", "float32", "float64"] = "None",
) -> Type:
    dequantize(x, scale, zero_point, axis=axis)
    return quantize(TensorType(x.shape), out_scale, out_zero_point, out_dtype=out_dtype, axis=axis)


def _check_product(result: Type, channel_axis: int, *operands: TensorType) -> Type:
    data, weight, zero_point, weight_zero_point, scale, weight_scale = operands
    assert isinstance(result, TensorType)
    require_integers(data, "the data")
    require_integers(weight, "the weight")
    _check(scale, zero_point)
    _check(weight_scale, weight_zero_point, result.shape[channel_axis])
    return result


@operator("qnn.dense")
def dense(
    data: TensorType,
    weight: TensorType,
    zero_point: TensorType,
    weight_zero_point: TensorType,
    scale: TensorType,
    weight_scale: TensorType,
    *,
    units: int | None = None,
    out_dtype: OutDtype = "",
) -> Type:
    result = layers.dense(data, weight, units=units, out_dtype=out_dtype or "int32")
    return _check_product(
        result, -1, data, weight, zero_point, weight_zero_point, scale, weight_scale
    )


@operator("qnn.batch_matmul")
def batch_matmul(
    data: TensorType,
    weight: TensorType,
    zero_point: TensorType,
    weight_zero_point: TensorType,
    scale: TensorType,
    weight_scale: TensorType,
    *,
    transpose_a: bool = False,
    transpose_b: bool = True,
    out_dtype: OutDtype = "",
) -> Type:
    require(transpose_b and not transpose_a, "only b is transposed in the quantized form")
    require_scalar(weight_zero_point, "a zero point")
    result = layers.batch_matmul(data, weight, transpose_b=True, out_dtype=out_dtype or "int32")
    return _check_product(
        result, -1, data, weight, zero_point, weight_zero_point, scale, weight_scale
    )


@operator("qnn.conv2d")
def conv2d(
    data: TensorType,
    weight: TensorType,
    zero_point: TensorType,
    weight_zero_point: TensorType,
    scale: TensorType,
    weight_scale: TensorType,
    *,
    conv: Convolution,
) -> Type:
    wide = replace(conv, out_dtype=conv.out_dtype or "int32")
    result = convolution.convolution(2, data, weight, conv=wide)
    return _check_product(
        result,
        conv.result_axes(2)[1],
        data,
        weight,
        zero_point,
        weight_zero_point,
        scale,
        weight_scale,
    )


@operator("qnn.conv2d_transpose")
def conv2d_transpose(
    data: TensorType,
    weight: TensorType,
    zero_point: TensorType,
    weight_zero_point: TensorType,
    scale: TensorType,
    weight_scale: TensorType,
    *,
    conv: Convolution,
    output_padding: Sizes = (),
) -> Type:
    require_scalar(weight_zero_point, "a zero point")
    wide = replace(conv, out_dtype=conv.out_dtype or "int32")
    result = convolution.transposed_convolution(
        2, data, weight, conv=wide, output_padding=output_padding
    )
    return _check_product(
        result,
        conv.result_axes(2)[1],
        data,
        weight,
        zero_point,
        weight_zero_point,
        scale,
        weight_scale,
    )


@operator("qnn.add", "qnn.subtract", "qnn.mul")
def binary(
    a: TensorType,
    b: TensorType,
    a_scale: TensorType,
    a_zero_point: TensorType,
    b_scale: TensorType,
    b_zero_point: TensorType,
    out_scale: TensorType,
    out_zero_point: TensorType,
    *,
    lhs_axis: int = -1,
    rhs_axis: int = -1,
) -> Type:
    dequantize(a, a_scale, a_zero_point, axis=lhs_axis)
    dequantize(b, b_scale, b_zero_point, axis=rhs_axis)
    _check(out_scale, out_zero_point)
    return elementwise.binary(a, b)


@operator("qnn.concatenate")
def concatenate(
    parts: TupleType,
    scales: TupleType,
    zero_points: TupleType,
    out_scale: TensorType,
    out_zero_point: TensorType,
    *,
    axis: int = 0,
) -> Type:
    counts = {len(each.fields) for each in (parts, scales, zero_points)}
    require(len(counts) == 1, "each part needs a scale and a zero point")
    for scale, zero_point in zip(tensors(scales), tensors(zero_points), strict=True):
        _check(scale, zero_point)
    _check(out_scale, out_zero_point)
    require_integers(result := reshaping.concatenate(parts, axis=axis), "the parts")
    return result


@operator("qnn.sigmoid", "qnn.tanh", "qnn.exp", "qnn.log", "qnn.erf")
@operator("qnn.sqrt", "qnn.rsqrt", "qnn.abs", "qnn.hardswish")
def unary(
    x: TensorType,
    scale: TensorType,
    zero_point: TensorType,
    out_scale: TensorType,
    out_zero_point: TensorType,
) -> Type:
    require(x.dtype in ("int8", "uint8"), "the data must be int8 or uint8")
    _check(scale, zero_point)
    _check(out_scale, out_zero_point)
    return x
