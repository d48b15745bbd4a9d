"""What one build keeps for later ones. It may save them work, and must change no byte."""

from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tensorkiln import load
from tensorkiln.compiler.backends.iree import template
from tests.support.building import XLA, BuildCache, assert_same_values, main_of, stablehlo_of
from tests.support.server import TARGET


def chain(*widths):
    """A program with a kernel for each layer, and its arguments."""
    random = np.random.default_rng(0)
    shapes = [(4, widths[0]), *pairwise(widths)]
    arguments = [random.standard_normal(shape, np.float32) / 4 for shape in shapes]

    def layers(x, *weights):
        for each in weights:
            x = jnp.tanh(x @ each)
        return x

    return layers, arguments


def test_a_changed_layer_reuses_the_other_kernels_and_gives_the_bytes_of_a_cold_build(compiler):
    widths, cache = list(range(8, 29)), BuildCache()
    layers, arguments = chain(*widths)
    compiler.emit(stablehlo_of(layers, *arguments), cache=cache)
    before = set(cache)

    layers, arguments = chain(*widths[:-1], 40)
    warm = compiler.emit(text := stablehlo_of(layers, *arguments), cache=cache)
    assert warm == compiler.emit(text)
    assert_same_values(load(warm)(*arguments), layers(*arguments))
    new = [cache[key] for key in cache.keys() - before]
    assert sum(entry.startswith(b"ML\xefR") for entry in new) == 1
    assert 0 < sum(b"hal.executable.binary" in entry for entry in new) < warm.count(b"\x7fELF")


def test_entries_may_go_in_any_number(compiler):
    layers, arguments = chain(*range(3, 14))
    cold = compiler.emit(text := stablehlo_of(layers, *arguments), cache=(full := BuildCache()))
    for step in (2, 3):
        kernels = {key: entry for key, entry in sorted(full.items())[::step] if entry[:1] != b"["}
        assert compiler.emit(text, cache=BuildCache(kernels)) == cold


def test_a_build_that_fails_with_the_cache_is_made_without(compiler):
    layers, arguments = chain(3, 4, 5)
    compiler.emit(text := stablehlo_of(layers, *arguments), cache=(full := BuildCache()))
    cache = BuildCache({key: b"?" for key, entry in full.items() if entry.startswith(b"ML\xefR")})
    cache.is_spoilt = True
    module = compiler.emit(text, cache=cache)
    assert_same_values(load(module)(*arguments), layers(*arguments))


def test_a_build_that_also_needs_less_fusion_is_made_without_the_cache(compiler):
    text = (Path(__file__).parents[1] / "workarounds/iree/picked_element.mlir").read_text("utf-8")
    arguments = np.arange(64, dtype="f2"), np.arange(16, dtype="i4") % 5, np.int32(7)
    right = load(compiler.emit(text, cache=(full := BuildCache())))(*arguments)
    cache = BuildCache({key: b"?" for key, entry in full.items() if entry.startswith(b"ML\xefR")})
    cache.is_spoilt = True
    assert_same_values(load(compiler.emit(text, cache=cache))(*arguments), right, tolerance=0)
    assert any("less fusion" in note.message for note in compiler.last.notes)


def with_weights(seed):
    """Weights of every type that is lifted, used whole, folded, sliced, scattered and returned."""
    random = np.random.default_rng(seed)

    def draw(dtype, *shape):
        return (random.standard_normal(shape) * 20).astype(dtype)

    matrix, scale, pair = draw("f4", 3, 4), np.abs(draw("f4", 3)), draw("f4", 2)
    others = [draw(dtype, 12) for dtype in ("f2", ml_dtypes.bfloat16, "i1", "i2", "i4")]

    def function(x):
        product = x @ jnp.transpose(matrix) * jax.lax.rsqrt(scale)
        changed = jnp.asarray(matrix).at[1].set(x[0])
        return product, changed, jnp.asarray(matrix)[1:, 2], x[:, :2] + pair, *map(jnp.flip, others)

    return function


@pytest.mark.parametrize("target", [TARGET, "raspberry-pi/4b-aarch64", "vulkan/generic"])
def test_new_weights_need_no_compile_and_give_the_bytes_of_a_cold_build(compiler, target):
    x, cache = np.arange(8, dtype="f4").reshape(2, 4), BuildCache()
    functions = [with_weights(seed) for seed in (1, 2)]
    if target.startswith("vulkan"):  # it has no narrow types
        functions = [lambda x, f=f: f(x)[:4] for f in functions]
    first, second = (stablehlo_of(function, x) for function in functions)
    compiler.emit(first, target, cache=cache)
    before = set(cache)
    warm = compiler.emit(second, target, cache=cache)
    assert ([cache[key] for key in cache.keys() - before], compiler.last.is_equivalent) == (
        [b""],
        False,
    )
    assert warm == compiler.emit(second, target)
    if target == TARGET:
        program = load(warm)
        for _ in range(2):
            assert_same_values(program(x), functions[1](x))


@pytest.mark.parametrize(
    ("stored", "cause"),
    [([], "once each"), ([(0, 0), (0, 0)], "once each"), ([(0, 1)], "as it was given")],
)
def test_no_template_is_cut_from_a_module_that_does_not_hold_each_weight_plainly(
    tmp_path, stored, cause
):
    module = b"".join(template._MARK.pack(template._MAGIC, i) + bytes([n] * 8) for i, n in stored)
    (path := tmp_path / "main.vmfb").write_bytes(b"code" + module)
    with pytest.raises(ValueError, match=cause):
        template.cut_holes(path, {0: 16})


class Captured(Exception):
    pass


CHOICES = {
    "type": ["f32", "f16", "f64"],
    "rows": [2, 3],
    "scalar": ["0.0", "-0.0", "1.0", "1.001"],
    "indices": ["[0, 1]", "[1, 0]"],
    "operation": ["subtract", "divide"],
    "order": ["%a, %b", "%b, %a"],
    "direction": ["LT", "LE"],
    "dimension": [0, 1],
    "results": ["%1, %3", "%3, %1"],
    "weights": ["1.0, 2.0, 3.0, 4.0", "1.0, 2.0, 4.0, 3.0", "1.0, 2.0, 3.0, 4.01"],
}


def program_of(c):
    t, row = f"tensor<{c['rows']}x4x{c['type']}>", f"tensor<4x{c['type']}>"
    mask = f"tensor<{c['rows']}x4xi1>"
    return main_of(
        f"%a: {t}, %b: {t}",
        f"{t}, {t}, tensor<2xi32>",
        f"%s = stablehlo.constant dense<{c['scalar']}> : {t}",
        f"%i = stablehlo.constant dense<{c['indices']}> : tensor<2xi32>",
        f"%w = stablehlo.constant dense<[{c['weights']}]> : {row}",
        f"%r = stablehlo.broadcast_in_dim %w, dims = [1] : ({row}) -> {t}",
        f"%0 = stablehlo.{c['operation']} {c['order']} : {t}",
        f"%1 = stablehlo.reverse %0, dims = [{c['dimension']}] : {t}",
        f"%2 = stablehlo.compare {c['direction']}, %0, %r : ({t}, {t}) -> {mask}",
        f"%3 = stablehlo.select %2, %s, %0 : {mask}, {t}",
        f"return {c['results']}, %i : {t}, {t}, tensor<2xi32>",
    )


@pytest.fixture(scope="module")
def keys_of(compiler):
    """The keys that a program's module and, on IREE, its template are looked for under."""
    compiler.emit(
        program_of({n: c[0] for n, c in CHOICES.items()}),
        emit="stablehlo",
        cache=(known := BuildCache()),
    )

    def capture(choices, target):
        asked = []

        class Spy(BuildCache):
            def lend(self, keys):
                asked.extend(set(keys) - known.keys())
                if len(asked) == (1 if target == XLA else 2):
                    raise Captured
                return super().lend(keys)

        with suppress(Captured):
            compiler.emit(program_of(choices), target, cache=Spy(known))
        return asked

    return capture


@pytest.mark.parametrize("field", CHOICES)
@settings(max_examples=4)
@given(st.fixed_dictionaries({name: st.permutations(each) for name, each in CHOICES.items()}))
def test_programs_that_differ_in_any_one_way_share_no_key(keys_of, field, shuffled):
    one = {name: each[0] for name, each in shuffled.items()}
    other = one | {field: shuffled[field][1]}
    assert keys_of(one, XLA) != keys_of(other, XLA)
    (module, holed), (other_module, other_holed) = keys_of(one, TARGET), keys_of(other, TARGET)
    assert module != other_module
    assert (holed == other_holed) == (field == "weights")
