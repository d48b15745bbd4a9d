import jax.numpy as jnp
import numpy as np
from jax import lax

from tests.compiler.numerics.checking import (
    assert_within_ulps,
    binary,
    exactly,
    on_xla,
    pairs,
    run,
    run_traced,
    unary,
)
from tests.support.building import assert_same_values

FUNCTIONS = {
    "sine": np.sin,
    "cosine": np.cos,
    "tan": np.tan,
    "exponential": np.exp,
    "exponential_minus_one": np.expm1,
    "log": np.log,
    "log_plus_one": np.log1p,
    "sqrt": np.sqrt,
    "rsqrt": lambda z: 1 / np.sqrt(z),
    "cbrt": lambda z: z ** (1 / np.longdouble(3)),
    "logistic": lambda z: 1 / (1 + np.exp(-z)),
    "sign": lambda z: z / abs(z),
}


def grid(values, dtype):
    z = np.empty(len(values) ** 2, dtype)
    z.real, z.imag = pairs(values)
    return z


def test_functions_are_accurate_up_to_the_edge_of_overflow(compiler):
    z = grid([1e-3, -1e-3, 0.3, -0.26, 1, -2.5, 20, 88.7, -88.7], np.complex64)
    for name, got in zip(FUNCTIONS, run(compiler, map(unary, FUNCTIONS), z), strict=True):
        assert_within_ulps(got, exactly(FUNCTIONS[name], z), 6, name)


def test_huge_tiny_and_special_arguments(compiler):
    z = np.complex64([3e38 + 1e38j, 1e-30 + 1e-30j, -4, complex(-4, -0.0), 1 + 1j, 0, 0])
    w = np.complex64([2e38 + 1e38j, 1e-30j, 0.5, 2j, np.inf, 0, 2])
    lines = [unary("abs", "tensor<7xf32>"), unary("sqrt"), binary("divide"), binary("power")]
    size, root, quotient, power = run(compiler, lines, z, w)
    assert_within_ulps(size, abs(z), 2)
    assert_within_ulps(root, exactly(np.sqrt, z), 2)
    assert_within_ulps(quotient, np.complex64([1.4 - 0.2j, 1 - 1j, -8, 2j, 0, np.nan, 0]), 2)
    assert_within_ulps(power[[2, 3, 5, 6]], np.complex64([2j, *z[3:4] ** 2j, 1, 0]), 8)


def test_complex_values_pass_through_contractions_bodies_and_loops(compiler):
    def program(z):
        return [
            z @ z,
            lax.conv(z[None, None], z[None, None, :2, :3], (1, 1), "SAME"),
            z.sum(0),
            z.prod(1),
            lax.sort(z),
            z.at[np.array([1, 3, 1])].add(z[:3]),
            lax.fori_loop(0, 3, lambda _, total: total * z + 1j, z),
            jnp.where(z == z.T, jnp.pad(z, 1)[:4, 2:], lax.iota(z.dtype, 4)),
        ]

    z = np.random.default_rng(0).normal(size=(4, 8)).astype(np.float32).view(np.complex64)
    assert_same_values(run_traced(compiler, program, z), on_xla(program, z))


def test_functions_of_complex_constants(compiler):
    short = np.complex64([1j, complex(-np.inf, 0), 3 + 1j])
    long = np.arange(240, dtype=np.float64).view(np.complex128).reshape(2, 60)

    def program(x):
        return [lax.exp(short) * x, long * x, np.complex64(2 + 2j) * x, np.full(3, 1 - 2j) * x]

    x = np.float32(2)
    assert_same_values(run_traced(compiler, program, x), on_xla(program, x))
