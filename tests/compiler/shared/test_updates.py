"""Updates in place, and slices of slices: each back end's optimiser gets some of them wrong."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from tensorkiln.schema.backends import BACKEND_NAMES
from tests.compiler.shared.self_updates import FORMS
from tests.support.building import XLA, assert_same_values, main_of, stablehlo_of
from tests.support.server import TARGET

X = np.random.default_rng(0).permutation(60).reshape(6, 10).astype(np.int32)
BOTH = pytest.mark.parametrize("target", [TARGET, XLA])


def all_forms(matrices, offset):
    return [form(x, offset) for form, x in zip(FORMS.values(), matrices, strict=True)]


@pytest.fixture(scope="module")
def updated():
    with jax.disable_jit():
        return all_forms([jnp.asarray(X)] * len(FORMS), jnp.int32(2))


@pytest.mark.parametrize("backend", BACKEND_NAMES)
def test_an_update_reads_the_tensor_as_it_was(compiler, updated, backend):
    arguments = [X] * len(FORMS), np.int32(2)
    program = compiler.load(stablehlo_of(all_forms, *arguments), XLA, backend=backend)
    assert_same_values(program.call_flat(*jax.tree.leaves(arguments)), updated)


@BOTH
def test_each_of_two_nested_slices_clamps_its_own_start(compiler, target):
    def cut(x, start, size):
        return lax.dynamic_slice(x, [start], [size], allow_negative_indices=False)

    def function(x, first, second):
        numbers = lax.GatherDimensionNumbers((0,), (), (0,))
        gathered = lax.gather(
            cut(-x, first, 5), second[None], numbers, (2,), mode="promise_in_bounds"
        )
        return cut(cut(x, first, 5), second, 2), gathered, cut(jnp.roll(x, first), second, 4)

    arguments = np.arange(9, dtype=np.int32), np.int32(1), np.int32(7)
    got = compiler.load(stablehlo_of(function, *arguments), target)(*arguments)
    assert [each.tolist() for each in got] == [[4, 5], [-4, -5], [4, 5, 6, 7]]


@BOTH
def test_a_window_out_of_range_is_skipped_and_one_without_indices_is_not(compiler, target):
    def function(x, start):
        numbers = lax.ScatterDimensionNumbers((0, 1), (), (1,))
        moved = lax.scatter_add(x, start[None], x[:2, :3], numbers, mode="promise_in_bounds")
        return moved, x.at[:].set(x[::-1]), x.at[:].mul(2), x[0, 0].at[()].add(3)

    program = compiler.load(stablehlo_of(function, X, np.int32(0)), target)
    added = X.copy()
    added[:2, 7:] += X[:2, :3]
    for start, want in ((7, added), (8, X), (-1, X)):
        assert_same_values(program(X, np.int32(start)), [want, X[::-1], X * 2, X[0, 0] + 3])


@BOTH
@pytest.mark.parametrize(("dtype", "length"), [("int8", 256), ("uint8", 514), ("int16", 40000)])
def test_indices_too_narrow_to_reach_the_end_of_an_axis(compiler, target, dtype, length):
    def function(x, at):
        window = lax.ScatterDimensionNumbers((0, 1), (), (1,))
        taken = lax.GatherDimensionNumbers((0, 1), (), (1,))
        return (
            lax.scatter_add(x, at[None], x[:, :2] + 1, window, mode="promise_in_bounds"),
            lax.gather(x, at[None], taken, (2, 2), mode="promise_in_bounds"),
            lax.dynamic_slice(x, (at - at, at), (2, 2), allow_negative_indices=False),
        )

    x, at = np.arange(2 * length, dtype="int32").reshape(2, -1), np.array(101, dtype)
    added = x.copy()
    added[:, 101:103] += x[:, :2] + 1
    program = compiler.load(stablehlo_of(function, x, at), target, verify=True)
    assert_same_values(program(x, at), [added, x[:, 101:103], x[:, 101:103]], tolerance=0)


@pytest.mark.parametrize("shape", [(3, 3, 3), (2, 1, 5)])
def test_a_broadcast_may_permute(compiler, shape):
    x = X.ravel()[: np.prod(shape)].reshape(shape)
    want = np.broadcast_to(x.transpose(2, 0, 1)[:, None], (shape[2], 4, shape[0], 3))
    given, made = (f"tensor<{'x'.join(map(str, a.shape))}xi32>" for a in (x, want))
    line = f"%0 = stablehlo.broadcast_in_dim %x, dims = [2, 3, 0] : ({given}) -> {made}"
    program = compiler.load(main_of(f"%x: {given}", made, line, f"return %0 : {made}"))
    assert_same_values(program(x), want)


def test_a_tensor_that_is_returned_is_not_updated_in_place(compiler):
    def function(x, new, at):
        part = lax.slice(x, (2, 0, 1, 0, 0, 0), (3, 3, 2, 3, 4, 1), (7, 2, 1, 3, 2, 1))
        starts = [np.uint8(0)] * 4 + [at, np.uint8(0)]
        return part, lax.dynamic_update_slice(part, new, starts), jnp.int32(3)

    x = np.arange(288, dtype=np.int32).reshape(4, 3, 2, 3, 4, 1)
    arguments = x, -x[:1, :2, :1, :1, :1] - 1, np.uint8(1)
    program = compiler.load(stablehlo_of(function, *arguments))
    assert_same_values(program(*arguments), function(*arguments))
