"""One artifact at several sizes, against JAX at each."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from tests.support.building import assert_same_values, exported


def assert_right_at_each_size(compiler, function, *inputs):
    """An input is a dtype and a shape, whose sizes are numbers or the letters b and s."""
    program, random = compiler.load(exported(function, *inputs)), np.random.default_rng(0)
    for sizes in ({"b": 1, "s": 1}, {"b": 3, "s": 10}):
        arguments = []
        for dtype, *shape in (each.replace(",", "").split() for each in inputs):
            values = random.uniform(-4, 12, [int(sizes.get(size, size)) for size in shape])
            arguments.append((values.astype(int) if "int" in dtype else values / 8).astype(dtype))
        quickly = {"xla_backend_optimization_level": 0}
        want = jax.jit(function, compiler_options=quickly)(*arguments)
        assert_same_values(program(*arguments), want, 1e-3)


def test_dots_convolutions_and_pooling(compiler):
    def convolve(x, kernel, strides, padding="SAME", **options):
        layout = ("NHWC", "HWIO", "NHWC")
        return lax.conv_general_dilated(
            x, kernel, strides, padding, dimension_numbers=layout, **options
        )

    def layers(x, w):
        return (
            jnp.einsum("bshd,bthd->bhst", x, x),
            convolve(x, w, (2, 1)),
            convolve(x, w[:, :, :1], (1, 2), feature_group_count=8),
            convolve(
                x, w[:, :, :4], (1, 1), [(1, 2)] * 2, lhs_dilation=(2, 2), feature_group_count=2
            ),
            lax.reduce_window(x, -np.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME"),
            lax.reduce_window(x, 0.0, lax.add, (1, x.shape[1], 1, 1), (1, 1, 1, 1), "VALID"),
        )

    assert_right_at_each_size(compiler, layers, "float32 b, s, s, 8", "float32 3, 3, 8, 8")


def test_slices_gathers_scatters_and_padding(compiler):
    def indexing(x, at, pixels):
        token = jnp.broadcast_to(x[:1, :1], (x.shape[0], 1, 4))
        return (
            jnp.concatenate([token, x[:, :-1], x[:, ::-2]], 1),
            jnp.take_along_axis(x, at[..., None], 1, mode="clip"),
            x.at[at[:, 0], -1].add(1.0),
            x.at[:, :, 1:].set(x[:, :, :-1]),
            lax.dynamic_update_slice(x, token, (0, at[0, 0], 0)),
            lax.pad(pixels, np.uint8(7), [(0, 1, 0), (-1, 2, 1)]),
            lax.bitcast_convert_type(at, jnp.uint8),
            jnp.pad(pixels.astype("complex64"), 1),
            jnp.pad(x, ((0, 0), (0, 0), (1, 1)), "symmetric"),
        )

    assert_right_at_each_size(compiler, indexing, "float32 b, s, 4", "int32 b, s", "uint8 b, s")


def test_two_updates_of_a_tensor_that_comes_from_sizes_alone(compiler):
    def updates(x, at):
        zeros, places = jnp.zeros_like(x), lax.broadcasted_iota(x.dtype, x.shape, 1)
        return (
            zeros.at[:, at % 4].add(x[:, 0]) * 3 + zeros.at[:, 1].add(x[:, 1]),
            [lax.dynamic_update_slice(places, x[:, i : i + 1], (0, at + i)) * 2 for i in (0, 1)],
            jax.grad(lambda a: (jnp.diff(a) ** 2).sum())(x),
        )

    assert_right_at_each_size(compiler, updates, "float32 b, 4", "int32")


def test_integers_compared_with_themselves_and_with_others(compiler):
    def differences(x, y):
        return [(a - b, a < b, a >= b, a != b) for a in (x, y) for b in (a, a * 1, a[::-1])]

    assert_right_at_each_size(compiler, differences, "int32 b, 4", "uint8 b, s")


def test_a_large_shift_whose_slice_has_another_use(compiler):
    def shift(x):
        return lax.dynamic_update_slice_in_dim(x, part := x[:-1], 1, 0), part

    x = np.arange(400_000, dtype="int32").reshape(4, -1)
    for shape in ("4, s", "b, 100000"):
        assert_same_values(compiler.load(exported(shift, f"int32 {shape}"))(x), shift(x), 0)


def test_a_sum_over_several_axes_keeps_its_digits(compiler):
    tenths = np.full((8, 3, 224, 224), 0.1, "float32")
    program = compiler.load(exported(jnp.sum, "float32 b, 3, s, s"))
    np.testing.assert_allclose(program(tenths), tenths.size / 10, rtol=1e-4)


def test_scans_running_sums_and_sorts(compiler):
    def along_open_axes(x, halves):
        return (
            lax.scan(lambda state, row: (state / 2 + row,) * 2, x[0], x),
            lax.cumsum(x, 1, reverse=True),
            lax.top_k(halves, 1),
            lax.top_k(x, x.shape[1]),
        )

    assert_right_at_each_size(compiler, along_open_axes, "float32 b, s", "float16 b, s")
