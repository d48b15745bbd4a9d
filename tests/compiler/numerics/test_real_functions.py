import numpy as np
import pytest
from ml_dtypes import bfloat16
from scipy import special

from tests.compiler.numerics.checking import (
    assert_within_ulps,
    awkward,
    binary,
    exactly,
    pairs,
    program_of,
    run,
    unary,
)

UNARY = {
    "sine": np.sin,
    "cosine": np.cos,
    "tan": np.tan,
    "cbrt": np.cbrt,
    "tanh": np.tanh,
    "exponential_minus_one": np.expm1,
    "log_plus_one": np.log1p,
}
BINARY = {"power": (np.power, 1), "atan2": (np.arctan2, 2), "remainder": (np.fmod, 0)}
# Of all floats, these are the closest to a multiple of pi/2.
HARDEST_ANGLES = {np.float32: 16367173 * 2.0**72, np.float64: 6381956970095103 * 2.0**797}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_functions_of_one_argument_are_accurate_everywhere(compiler, dtype):
    angles = np.array([HARDEST_ANGLES[dtype], *np.arange(500) * np.pi / 2], dtype)
    x = np.concatenate([awkward(dtype, 2000), angles])
    results = run(compiler, map(unary, UNARY), x)
    for (name, function), got in zip(UNARY.items(), results, strict=True):
        assert_within_ulps(got, exactly(function, x), 3, name)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, bfloat16])
def test_functions_of_two_arguments_are_accurate_everywhere(compiler, dtype):
    x, y = pairs(awkward(dtype, 30))
    # Powers near overflow and underflow, where an error in the logarithm is magnified most.
    bases = np.linspace(0.6, 1.9, 3000)
    reach = np.resize([1, -1], 3000) * (1000 if dtype == np.float64 else 120)
    x = np.concatenate([x, bases.astype(dtype)])
    y = np.concatenate([y, (reach / np.log2(bases)).astype(dtype)])
    results = run(compiler, map(binary, BINARY), x, y)
    for (name, (function, ulps)), got in zip(BINARY.items(), results, strict=True):
        assert_within_ulps(got, exactly(function, x, y), ulps, name)


def test_whole_powers_are_exact_and_constant_exponents_keep_the_special_cases(compiler):
    x, y = pairs(np.arange(-10, 8, dtype=np.float32))
    z, exponents = awkward(np.float32, 20), (-2, -1, -0.5, 0.5, 2, 3)
    lines = [binary("power")]
    for i, exponent in enumerate(exponents):
        lines.append(f"%k{i} = stablehlo.constant dense<{exponent:.1f}> : $c")
        lines.append(f"stablehlo.power %c, %k{i} : ($c, $c) -> $c")
    whole, *by_constants = run(compiler, lines, x, abs(y) % 8, z)
    assert whole.tolist() == [int(a) ** int(abs(b) % 8) for a, b in zip(x, y, strict=True)]
    for exponent, got in zip(exponents, by_constants, strict=True):
        want = exactly(np.power, z, np.full_like(z, exponent))
        assert_within_ulps(got, want, 2, str(exponent))


def test_special_functions_are_built_on_the_accurate_ones(compiler):
    x = np.linspace(-0.95, 0.95, 20)
    functions = {"chlo.asin": np.arcsin, "chlo.lgamma": special.gammaln, "chlo.sinh": np.sinh}
    results = run(compiler, map(unary, functions), x)
    for function, got in zip(functions.values(), results, strict=True):
        np.testing.assert_allclose(got, function(x), rtol=1e-12)


def test_rewrites_work_in_bodies_and_with_dynamic_sizes(compiler):
    x = np.float32([[-2, 1e9, 3], [4e10, -1, -3]])
    lines = [
        unary("sine"),
        unary("chlo.erf"),
        unary("convert", "tensor<?x3xi32>"),
        "%z = stablehlo.convert %a : ($a) -> tensor<?x3xcomplex<f32>>",
        "%root = stablehlo.sqrt %z : tensor<?x3xcomplex<f32>>",
        "stablehlo.imag %root : (tensor<?x3xcomplex<f32>>) -> $a",
        "%zero = stablehlo.constant dense<0.0> : tensor<f32>",
        """"stablehlo.reduce"(%a, %zero) ({ ^bb0(%x: tensor<f32>, %y: tensor<f32>):
             %angle = stablehlo.atan2 %x, %x : tensor<f32>
             %sum = stablehlo.add %angle, %y : tensor<f32>
             stablehlo.return %sum : tensor<f32>
           }) {dimensions = array<i64: 1>} : ($a, tensor<f32>) -> tensor<?xf32>""",
    ]
    text = program_of(lines, x).replace("<2x3x", "<?x3x")
    sine, erf, whole, root, reduced = compiler.load(text)(x)
    assert_within_ulps(sine, exactly(np.sin, x), 2)
    assert_within_ulps(erf, special.erf(x), 4)
    assert whole.tolist() == [[-2, 10**9, 3], [2**31 - 1, -1, -3]]
    assert_within_ulps(root, np.sqrt(np.maximum(-x, 0)), 2)
    np.testing.assert_allclose(reduced, [3 + np.pi / 4, -3 - 3 * np.pi / 4], rtol=1e-6)
