"""The qnn operators, with TVM's fixed-point arithmetic and rounding."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from tensorkiln.compiler.frontends.relay.lowerings import convolution, layers
from tensorkiln.compiler.frontends.relay.lowerings.elementwise import FLOAT_FUNCTIONS, round_away
from tensorkiln.compiler.frontends.relay.lowerings.registry import along, lowers, widened
from tensorkiln.compiler.frontends.relay.values import Array
from tensorkiln.relay.operators.convolution import Convolution
from tensorkiln.relay.operators.sizes import placed
from tensorkiln.relay.types import TensorType


def _saturated(x: Array, dtype: str) -> Array:
    limits = np.iinfo(dtype)
    if x.dtype.kind == "f":
        # The limits of 32 bits are not floats, so the last step is taken in integers.
        x = jnp.clip(x, float(limits.min), float(limits.max))
        x = x.astype(np.int32 if limits.bits < 32 else np.int64)
    return jnp.clip(x, limits.min, limits.max)


def _centred(x: Array, zero_point: Array) -> Array:
    """Left as it is for a zero point of 0, so that an int8 product stays one."""
    if isinstance(zero_point, np.ndarray) and not zero_point.any():
        return x
    return jnp.subtract(x.astype(np.int32), zero_point)


@lowers("qnn.quantize")
def quantize(x: Array, scale: Array, zero_point: Array, *, axis: int, out: TensorType) -> Array:
    scale, zero_point = (along(each, axis, x.ndim) for each in (scale, zero_point))
    steps = round_away(jnp.divide(widened(x), scale))
    return _saturated(steps + zero_point.astype(steps.dtype), out.dtype)


@lowers("qnn.dequantize")
def dequantize(x: Array, scale: Array, zero_point: Array, *, axis: int) -> Array:
    centred = _centred(x, along(zero_point, axis, x.ndim))
    return jnp.multiply(centred.astype(np.float32), along(scale, axis, x.ndim))


def _rescaled(x: Array, scale: Array, out_scale: Array, rounding: str = "UPWARD") -> Array:
    """x * scale / out_scale in int64, with the ratio rounded to 31 bits first."""
    xp = np if isinstance(scale, np.ndarray) and isinstance(out_scale, np.ndarray) else jnp
    fraction, exponent = xp.frexp(scale.astype(np.float64) / out_scale.astype(np.float64))
    multiplier = xp.floor(fraction * 2.0**31 + 0.5).astype(np.int64)
    shift = 31 - exponent.astype(np.int64)
    # Past 62 bits every product rounds to 0, and below 1 bit every other one saturates.
    multiplier, shift = xp.where(shift > 62, 0, multiplier), xp.clip(shift, 1, 62)
    product = jnp.multiply(x.astype(np.int64), multiplier)
    half = xp.left_shift(np.int64(1), shift - 1)
    return (product + (half - (product < 0) if rounding == "TONEAREST" else half)) >> shift


def _requantized(x: Array, scale: Array, zero_point: Array, out_scale: Array, axis: int) -> Array:
    centred = _centred(x, along(zero_point, axis, x.ndim))
    return _rescaled(centred, along(scale, axis, x.ndim), out_scale.reshape(()))


@lowers("qnn.requantize")
def requantize(
    x: Array, *parameters: Array, axis: int, rounding: str, compute_dtype: str, out: TensorType
) -> Array:
    scale, zero_point, out_scale, out_zero_point = (along(p, axis, x.ndim) for p in parameters)
    centred = _centred(x, zero_point)
    if "float" not in compute_dtype:
        return _saturated(
            _rescaled(centred, scale, out_scale, rounding) + out_zero_point, out.dtype
        )
    ratio = (scale.astype(np.float64) / out_scale.astype(np.float64)).astype(compute_dtype)
    real = jnp.multiply(centred.astype(compute_dtype), ratio) + out_zero_point.astype(compute_dtype)
    return _saturated(
        round_away(real) if rounding == "TONEAREST" else jnp.floor(real + 0.5), out.dtype
    )


@lowers("qnn.dense")
def dense(data: Array, weight: Array, *parameters: Array, out: TensorType) -> Array:
    data = _centred(data, parameters[0].reshape(()))
    return layers.matmul(data, _centred(weight, along(parameters[1], 0, 2)), out=out)


@lowers("qnn.batch_matmul")
def batch_matmul(a: Array, b: Array, *parameters: Array, out: TensorType) -> Array:
    a, b = _centred(a, parameters[0].reshape(())), _centred(b, parameters[1].reshape(()))
    return layers.batch_matmul(a, b, out=out, transpose_a=False, transpose_b=True)


@lowers("qnn.conv2d")
def conv2d(
    data: Array, weight: Array, *parameters: Array, conv: Convolution, out: TensorType
) -> Array:
    axes, zero_point = conv.kernel_axes(2, 4), parameters[1]
    if zero_point.size != 1:
        # A depthwise weight spreads its output channels over both O and I.
        zero_point = zero_point.reshape(weight.shape[axes[0]], -1, 1, 1).transpose(
            placed(range(4), axes)
        )
    data = _centred(data, parameters[0].reshape(()))
    return convolution.convolution(data, _centred(weight, zero_point), conv=conv, out=out)


@lowers("qnn.conv2d_transpose")
def conv2d_transpose(
    data: Array,
    weight: Array,
    *parameters: Array,
    conv: Convolution,
    output_padding: tuple[int, ...],
    out: TensorType,
) -> Array:
    data, weight = (
        _centred(data, parameters[0].reshape(())),
        _centred(weight, parameters[1].reshape(())),
    )
    return convolution.transposed_convolution(
        data, weight, conv=conv, output_padding=output_padding, out=out
    )


def _sum(
    sign: int, a: Array, b: Array, *parameters: Array, lhs_axis: int, rhs_axis: int, out: TensorType
) -> Array:
    a_scale, a_zero_point, b_scale, b_zero_point, out_scale, out_zero_point = parameters
    a = _requantized(a, a_scale, a_zero_point, out_scale, lhs_axis)
    b = _requantized(b, b_scale, b_zero_point, out_scale, rhs_axis)
    return _saturated(a + sign * b + out_zero_point.reshape(()), out.dtype)


lowers("qnn.add")(partial(_sum, 1))
lowers("qnn.subtract")(partial(_sum, -1))


@lowers("qnn.mul")
def multiply(
    a: Array, b: Array, *parameters: Array, lhs_axis: int, rhs_axis: int, out: TensorType
) -> Array:
    a_scale, a_zero_point = (along(p, lhs_axis, a.ndim) for p in parameters[:2])
    b_scale, b_zero_point = (along(p, rhs_axis, b.ndim) for p in parameters[2:4])
    out_scale, out_zero_point = (p.reshape(()) for p in parameters[4:])
    product = jnp.multiply(_centred(a, a_zero_point).astype(np.int32), _centred(b, b_zero_point))
    scale = a_scale * b_scale
    scale = np.asarray(scale) if isinstance(scale, np.generic) else scale
    return _saturated(_rescaled(product, scale, out_scale) + out_zero_point, out.dtype)


@lowers("qnn.concatenate")
def concatenate(
    parts: tuple[Array, ...],
    scales: tuple[Array, ...],
    zero_points: tuple[Array, ...],
    out_scale: Array,
    out_zero_point: Array,
    *,
    axis: int,
    out: TensorType,
) -> Array:
    moved = [
        _requantized(*each, out_scale, 0) for each in zip(parts, scales, zero_points, strict=True)
    ]
    return jnp.concatenate(
        [
            _saturated(part + out_zero_point.reshape(()), out.dtype).astype(out.dtype)
            for part in moved
        ],
        axis,
    )


def _through_floats(
    function: Callable[[Array], Array], x: Array, *parameters: Array, out: TensorType
) -> Array:
    scale, zero_point, out_scale, out_zero_point = (p.reshape(()) for p in parameters)
    real = function(dequantize(x, scale, zero_point, axis=0))
    return _saturated(jnp.rint(real / out_scale) + out_zero_point.astype(np.float32), out.dtype)


for _name in ("sigmoid", "tanh", "exp", "log", "sqrt", "rsqrt", "erf"):
    lowers(f"qnn.{_name}")(partial(_through_floats, FLOAT_FUNCTIONS[_name]))
lowers("qnn.abs")(partial(_through_floats, jnp.abs))
lowers("qnn.hardswish")(partial(_through_floats, jax.nn.hard_swish))
