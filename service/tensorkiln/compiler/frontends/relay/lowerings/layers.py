"""Matrix products, normalisations and the other layers without a window."""

import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorkiln.compiler.frontends.relay.lowerings.reductions import average
from tensorkiln.compiler.frontends.relay.lowerings.registry import along, floats, lowers, widened
from tensorkiln.compiler.frontends.relay.values import Array
from tensorkiln.relay.operators.layers import Normalisation
from tensorkiln.relay.types import TensorType


def factors(a: Array, b: Array, dtype: str) -> tuple[Array, Array]:
    """In the result's dtype, but for int8 products into int32, which devices do natively."""
    if (a.dtype.name, b.dtype.name, dtype) == ("int8", "int8", "int32"):
        return a, b
    return a.astype(dtype), b.astype(dtype)


@lowers("nn.matmul", "nn.dense")
def matmul(
    data: Array,
    weight: Array,
    *,
    out: TensorType,
    transpose_a: bool = False,
    transpose_b: bool = True,
) -> Array:
    inner = ([data.ndim - 1 - transpose_a], [int(transpose_b)])
    return lax.dot_general(
        *factors(data, weight, out.dtype), (inner, ([], [])), preferred_element_type=out.dtype
    )


@lowers("nn.batch_matmul")
def batch_matmul(
    a: Array, b: Array, *, out: TensorType, transpose_a: bool, transpose_b: bool
) -> Array:
    a, b = (jnp.broadcast_to(x, (out.shape[0], *x.shape[1:])) for x in factors(a, b, out.dtype))
    inner = ([2 - transpose_a], [1 + transpose_b])
    return lax.dot_general(a, b, (inner, ([0], [0])), preferred_element_type=out.dtype)


@lowers("nn.bias_add")
def bias_add(data: Array, bias: Array, *, axis: int) -> Array:
    return jnp.add(data, along(bias, axis, data.ndim))


@lowers("nn.prelu")
def prelu(data: Array, alpha: Array, *, axis: int) -> Array:
    return jnp.where(data > 0, data, jnp.multiply(data, along(alpha, axis, data.ndim)))


def _affine(x: Array, gamma: Array, beta: Array, norm: Normalisation, axis: int) -> Array:
    x = x * along(gamma, axis, x.ndim) if norm.scale else x
    return x + along(beta, axis, x.ndim) if norm.center else x


@lowers("nn.batch_norm")
def batch_norm(
    data: Array,
    gamma: Array,
    beta: Array,
    mean: Array,
    variance: Array,
    *,
    norm: Normalisation,
    axis: int,
) -> list[Array]:
    gain = 1 / jnp.sqrt(widened(floats(variance)) + norm.epsilon)
    gain = gain * gamma if norm.scale else gain
    result = jnp.subtract(widened(data), along(mean, axis, data.ndim)) * along(
        gain, axis, data.ndim
    )
    return [result + along(beta, axis, data.ndim) if norm.center else result, mean, variance]


def _standardised(x: Array, axes: tuple[int, ...], epsilon: float) -> Array:
    centred = widened(floats(x)) - average(x, axes)
    return centred / jnp.sqrt(average(jnp.square(centred), axes) + epsilon)


@lowers("nn.layer_norm")
def layer_norm(data: Array, gamma: Array, beta: Array, *, norm: Normalisation, axis: int) -> Array:
    return _affine(_standardised(data, (axis % data.ndim,), norm.epsilon), gamma, beta, norm, axis)


@lowers("nn.instance_norm")
def instance_norm(
    data: Array, gamma: Array, beta: Array, *, norm: Normalisation, axis: int
) -> Array:
    axes = tuple(i for i in range(1, data.ndim) if i != axis % data.ndim)
    return _affine(_standardised(data, axes, norm.epsilon), gamma, beta, norm, axis)


@lowers("nn.group_norm")
def group_norm(
    data: Array, gamma: Array, beta: Array, *, norm: Normalisation, num_groups: int, axis: int
) -> Array:
    axis %= data.ndim
    groups = data.reshape(*data.shape[:axis], num_groups, -1, *data.shape[axis + 1 :])
    axes = tuple(i for i in range(1, groups.ndim) if i != axis)
    return _affine(
        _standardised(groups, axes, norm.epsilon).reshape(data.shape), gamma, beta, norm, axis
    )


@lowers("nn.l2_normalize")
def l2_normalize(x: Array, *, eps: float, axis: tuple[int, ...]) -> Array:
    squares = jnp.sum(jnp.square(widened(floats(x))), axis or None, keepdims=True)
    return x / jnp.sqrt(jnp.maximum(squares, eps))


@lowers("nn.lrn")
def lrn(x: Array, *, size: int, axis: int, bias: float, alpha: float, beta: float) -> Array:
    window = [size if i == axis % x.ndim else 1 for i in range(x.ndim)]
    squares = jnp.square(widened(floats(x)))
    pads = [(n // 2, (n - 1) // 2) for n in window]
    sums = lax.reduce_window(
        squares, np.zeros((), squares.dtype), lax.add, window, [1] * x.ndim, pads
    )
    return x / (bias + alpha * sums / size) ** beta


def _shifted(x: Array, axis: int) -> Array:
    x = widened(floats(x))
    return x - jnp.max(x, axis, keepdims=True, initial=None if x.size != 0 else 0)


@lowers("nn.softmax", "nn.fast_softmax")
def softmax(x: Array, *, axis: int) -> Array:
    weights = jnp.exp(_shifted(x, axis))
    return weights / jnp.sum(weights, axis, keepdims=True)


@lowers("nn.log_softmax")
def log_softmax(x: Array, *, axis: int) -> Array:
    shifted = _shifted(x, axis)
    return shifted - jnp.log(jnp.sum(jnp.exp(shifted), axis, keepdims=True))


@lowers("nn.dropout")
def dropout(x: Array) -> list[Array]:
    """At inference nothing is dropped, so the mask keeps every element."""
    return [x, jnp.ones(x.shape, x.dtype)]
