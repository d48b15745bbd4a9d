import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from tests.compiler.numerics.checking import run, run_traced
from tests.support.building import assert_same_values


def drawn(shape, dtype):
    re, im = np.random.default_rng(0).normal(size=(2, *shape))
    return (re + 1j * im if np.dtype(dtype).kind == "c" else re).astype(dtype)


@pytest.mark.parametrize(
    ("name", "shape", "dtype"),
    [
        ("rfftn", (4, 5), np.float32),
        ("irfft", (3, 4), np.complex64),
        ("ifft", (2, 67), np.complex128),  # a prime
        ("fft", (32_768,), np.complex64),
    ],
)
def test_fourier_transforms(compiler, name, shape, dtype):
    x = drawn(shape, dtype)
    (got,) = run_traced(compiler, getattr(jnp.fft, name), x)
    want = getattr(np.fft, name)(x)
    assert got.dtype == want.dtype
    np.testing.assert_allclose(got, want, 0, 8 * np.finfo(dtype).eps * abs(want).max())


def test_an_enormous_transform_is_refused_with_its_line(compiler):
    type_ = "tensor<1000000007xcomplex<f32>>"
    problem = compiler.refusal(f"""func.func @main(%x: {type_}) -> {type_} {{
      %y = stablehlo.fft %x, type = FFT, length = [1000000007] : ({type_}) -> {type_}
      return %y : {type_}
    }}""")
    assert "FFT of length 1000000007" in problem.detail
    assert problem.diagnostics[0].line == 2


@pytest.mark.parametrize(
    ("n", "dtype", "forms"),
    [
        (67, np.float64, [(False, True, False, False)]),
        (3, np.complex64, [(True, True, True, False), (False, False, False, True)]),
    ],
)
def test_triangular_solves_read_only_their_triangle(compiler, n, dtype, forms):
    a, b = drawn((2, n, n), dtype) / n + np.eye(n, dtype=dtype) * 2, drawn((2, n, n), dtype)

    def solve(left, lower, adjoint, unit, a, b):
        a = jnp.where(np.tri(n, dtype=bool) if lower else np.tri(n, dtype=bool).T, a, np.nan)
        flags = {"left_side": left, "lower": lower, "unit_diagonal": unit}
        return lax.linalg.triangular_solve(a, b, transpose_a=adjoint, conjugate_a=adjoint, **flags)

    results = run_traced(compiler, lambda a, b: [solve(*form, a, b) for form in forms], a, b)
    for (left, lower, adjoint, unit), x in zip(forms, results, strict=True):
        matrix = np.tril(a) if lower else np.triu(a)
        matrix = np.where(np.eye(n) * unit, 1, matrix.conj().mT if adjoint else matrix)
        np.testing.assert_allclose(
            matrix @ x if left else x @ matrix, b, 0, 50 * np.finfo(dtype).eps
        )


def test_a_solve_for_one_vector_of_halves(compiler):
    def solve(a, b):
        return lax.linalg.triangular_solve(a, b, left_side=True, unit_diagonal=True)

    a, b = np.float16([[9, 2, 3], [9, 9, 4], [9, 9, 9]]), np.float16([[14], [14], [3]])
    assert run_traced(compiler, solve, a, b)[0].tolist() == [[1], [2], [3]]


@pytest.mark.parametrize(
    ("n", "dtype", "lower"), [(67, np.float32, True), (3, np.complex128, False)]
)
def test_cholesky_factors_and_is_nan_for_an_indefinite_matrix(compiler, n, dtype, lower):
    root = drawn((n, n), dtype)
    a = root @ root.conj().T / n + np.eye(n, dtype=dtype)
    batch = np.stack([np.tril(a) if lower else np.triu(a), -a])
    line = f'"stablehlo.cholesky"(%a) {{lower = {str(lower).lower()}}} : ($a) -> $a'
    ((factor, failed),) = run(compiler, [line], batch)
    want = np.linalg.cholesky(a, upper=not lower)
    np.testing.assert_allclose(factor, want, 0, 20 * np.finfo(dtype).eps)
    assert np.isnan(failed).all()


def test_batch_norm_keeps_a_small_variance_and_its_gradient_is_the_derivative(compiler):
    x, scale = drawn((4, 3, 5), np.float32) + 1000, np.float32([1, 2, -3])
    upstream = drawn((5, 3, 4), np.float32).T.copy()
    options = "{epsilon = 0.01 : f32, feature_index = 1}"
    lines = [
        f'"stablehlo.batch_norm_training"(%a, %b, %b) {options} : ($a, $b, $b) -> ($a, $b, $b)',
        f'"stablehlo.batch_norm_grad"(%a, %b, %r0#1, %r0#2, %c) {options}'
        " : ($a, $b, $b, $b, $a) -> ($a, $b, $b)",
    ]

    def normalise(x, scale, offset):
        return jax.nn.standardize(x, (0, 2), epsilon=0.01) * scale[:, None] + offset[:, None]

    y, pull_back = jax.vjp(normalise, x - 1000, scale, scale)
    want = [y, x.mean((0, 2)), x.var((0, 2)), *pull_back(upstream)]
    got = run(compiler, lines, x, scale, upstream)
    assert_same_values(got, want, 2e-3)
