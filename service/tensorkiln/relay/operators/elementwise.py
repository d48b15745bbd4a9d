"""Operators that work on one element at a time, and those that only annotate."""

from tensorkiln.relay.operators.registry import Dtype, operator
from tensorkiln.relay.operators.sizes import broadcast, require, require_integers, same_dtype
from tensorkiln.relay.types import DTYPE_BYTES, TensorType, Type


@operator(
    "on_device",
    "device_copy",
    "annotation.stop_fusion",
    "annotation.cast_hint",
    "annotation.compiler_begin",
    "annotation.compiler_end",
    "annotation.checkpoint",
    is_identity=True,
)
def hint(value: Type) -> Type:
    return value


@operator("abs", "negative", "sign", "copy", "nn.relu", "zeros_like", "ones_like")
@operator("floor", "ceil", "round", "trunc", "sqrt", "rsqrt", "sigmoid", "erf")
@operator("exp", "log", "log2", "log10", "fast_exp", "fast_erf", "fast_tanh")
@operator("sin", "cos", "tan", "asin", "acos", "atan")
@operator("sinh", "cosh", "tanh", "asinh", "acosh", "atanh")
def unary(x: TensorType) -> Type:
    return x


@operator("isnan", "isinf", "isfinite")
def classify(x: TensorType) -> Type:
    return TensorType(x.shape, "bool")


@operator("add", "subtract", "multiply", "divide", "power", "maximum", "minimum")
@operator("floor_divide", "floor_mod", "mod", "trunc_divide", "trunc_mod")
def binary(a: TensorType, b: TensorType) -> Type:
    dtype = same_dtype(a, b)
    return TensorType(broadcast(a.shape, b.shape), dtype)


@operator("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
def compare(a: TensorType, b: TensorType) -> Type:
    same_dtype(a, b)
    return TensorType(broadcast(a.shape, b.shape), "bool")


@operator("logical_and", "logical_or", "logical_xor")
def logical(a: TensorType, b: TensorType) -> Type:
    require(a.dtype == "bool", "the operands must be bool")
    return binary(a, b)


@operator("logical_not")
def logical_not(x: TensorType) -> Type:
    return logical(x, x)


@operator("bitwise_and", "bitwise_or", "bitwise_xor")
def bitwise(a: TensorType, b: TensorType) -> Type:
    require("float" not in a.dtype, "the operands must be integers or bool")
    return binary(a, b)


@operator("bitwise_not")
def bitwise_not(x: TensorType) -> Type:
    return bitwise(x, x)


@operator("left_shift", "right_shift")
def shift(a: TensorType, b: TensorType) -> Type:
    require_integers(a, "the operands")
    return binary(a, b)


@operator("where")
def where(condition: TensorType, a: TensorType, b: TensorType) -> Type:
    return TensorType(broadcast(condition.shape, a.shape, b.shape), same_dtype(a, b))


@operator("clip")
def clip(x: TensorType, *, a_min: float, a_max: float) -> Type:
    return x


@operator("nn.leaky_relu")
def leaky_relu(x: TensorType, *, alpha: float = 0.25) -> Type:
    return x


@operator("cast")
def cast(x: TensorType, *, dtype: Dtype) -> Type:
    return TensorType(x.shape, dtype)


@operator("cast_like")
def cast_like(x: TensorType, like: TensorType) -> Type:
    return TensorType(x.shape, like.dtype)


@operator("reinterpret")
def reinterpret(x: TensorType, *, dtype: Dtype) -> Type:
    is_same_width = DTYPE_BYTES[dtype] == DTYPE_BYTES[x.dtype] and "bool" not in (dtype, x.dtype)
    require(is_same_width, f"{dtype} has another width")
    return TensorType(x.shape, dtype)
