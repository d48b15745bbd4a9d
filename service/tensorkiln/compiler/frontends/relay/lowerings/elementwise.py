"""Operators that work on one element at a time."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from tensorkiln.compiler.frontends.relay.lowerings.registry import floats, is_float, lowers
from tensorkiln.compiler.frontends.relay.values import Array, Unsupported
from tensorkiln.relay.types import TensorType

_MAX_EXPANDED_POWER = 8

FLOAT_FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    **{
        name: getattr(lax, name)
        for name in ["exp", "log", "sqrt", "rsqrt", "erf", "sin", "cos", "tan", "tanh"]
    },
    **{
        name: getattr(lax, name)
        for name in ["asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh", "atanh"]
    },
    **{f"fast_{name}": getattr(lax, name) for name in ("exp", "erf", "tanh")},
    "sigmoid": lax.logistic,
    "log2": jnp.log2,
    "log10": jnp.log10,
}
_AS_IN_NUMPY = [
    *["add", "multiply", "maximum", "minimum", "abs", "isnan", "isinf", "isfinite"],
    *["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"],
    *["logical_and", "logical_or", "logical_xor", "logical_not"],
    *["bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_not", "left_shift", "right_shift"],
]
_ARITHMETIC = {
    **{name: name for name in ("subtract", "negative", "sign", "floor_divide")},
    "floor_mod": "remainder",
    "mod": "fmod",
    "trunc_mod": "fmod",
}


def _numbers(array: Array) -> Array:
    if array.dtype.name == "bool":
        raise Unsupported("it is defined for numbers, not bool", help="`cast` first")
    return array


def _float_function(function: Callable[[Array], Array], x: Array) -> Array:
    return function(floats(x))


def _as_in_numpy(name: str, *operands: Array, xp: Any) -> Array:
    return getattr(xp, name)(*operands)


def _arithmetic(name: str, *operands: Array, xp: Any) -> Array:
    return getattr(xp, name)(*map(_numbers, operands))


def _to_integer(name: str, x: Array, *, xp: Any) -> Array:
    return getattr(xp, name)(x) if is_float(x) else x


for _name, _function in FLOAT_FUNCTIONS.items():
    lowers(_name)(partial(_float_function, _function))
for _name in _AS_IN_NUMPY:
    lowers(_name)(partial(_as_in_numpy, _name))
for _name, _numpy_name in _ARITHMETIC.items():
    lowers(_name)(partial(_arithmetic, _numpy_name))
for _name in ("floor", "ceil", "trunc"):
    lowers(_name)(partial(_to_integer, _name))


@lowers("round")
def round_away(x: Array) -> Array:
    return lax.round(x, lax.RoundingMethod.AWAY_FROM_ZERO) if is_float(x) else x


@lowers("divide")
def divide(a: Array, b: Array, *, xp: Any = jnp) -> Array:
    if is_float(_numbers(a)):
        return xp.divide(a, b)
    return (a - np.fmod(a, b)) // b if xp is np else lax.div(*jnp.broadcast_arrays(a, b))


@lowers("trunc_divide")
def trunc_divide(a: Array, b: Array, *, xp: Any) -> Array:
    return _to_integer("trunc", divide(a, b, xp=xp), xp=xp)


@lowers("power")
def power(a: Array, b: Array) -> Array:
    is_whole = isinstance(b, np.ndarray) and not b.shape and float(b) in range(_MAX_EXPANDED_POWER)
    return lax.integer_pow(_numbers(a), int(b)) if is_whole else jnp.power(_numbers(a), b)


@lowers("copy", "cast", "cast_like")
def converted(x: Array, like: Array = None) -> Array:
    return x


@lowers("reinterpret")
def reinterpret(x: Array, *, out: TensorType) -> Array:
    return lax.bitcast_convert_type(x, out.dtype)


@lowers("where")
def where(condition: Array, a: Array, b: Array, *, xp: Any) -> Array:
    return xp.where(condition, a, b)


@lowers("nn.relu")
def relu(x: Array) -> Array:
    return lax.max(x, np.zeros((), x.dtype))


@lowers("nn.leaky_relu")
def leaky_relu(x: Array, *, alpha: float) -> Array:
    return jnp.where(floats(x) > 0, x, x * np.array(alpha, x.dtype))


@lowers("clip")
def clip(x: Array, *, a_min: float, a_max: float, xp: Any = jnp) -> Array:
    bounds: list[float] = [a_min, a_max]
    if not is_float(_numbers(x)):
        limits = np.iinfo(x.dtype)
        bounds = [min(limits.max, max(limits.min, bound)) for bound in bounds]
    low, high = (np.array(bound).astype(x.dtype) for bound in bounds)
    return xp.maximum(xp.minimum(x, high), low)
