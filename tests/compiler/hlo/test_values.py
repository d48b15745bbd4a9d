import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jaxlib import _hlo

from tests.compiler.hlo.samples import CURRENT, OLD, PV, V, module
from tests.support.building import XLA, assert_same_values


@pytest.mark.parametrize("name", OLD)
def test_old_text_gives_its_value_and_a_note(compiler, name):
    sample = OLD[name]
    program = compiler.load(sample.text, XLA)
    assert_same_values(program(*sample.inputs), sample.output)
    assert any(sample.note in note.message and note.line for note in program.manifest.notes)


@pytest.mark.parametrize("name", CURRENT)
def test_current_text_gives_its_value_and_no_note(compiler, name):
    sample = CURRENT[name]
    program = compiler.load(sample.text, XLA)
    assert_same_values(program(*sample.inputs), sample.output)
    assert not [note for note in program.manifest.notes if "upgraded" in note.message]


def network(x, w):
    hidden = jax.lax.conv(x, w, (1, 1), "SAME").transpose(0, 2, 3, 1).reshape(16, 3)
    hidden = jax.lax.fori_loop(0, 3, lambda i, h: jnp.tanh(h) + i, hidden)
    return jax.nn.softmax(hidden.T @ hidden / 100), jax.lax.top_k(hidden.T, 2)[0]


def factorise(x, w):
    square = x[0, 0] + 5 * jnp.eye(4)
    return jnp.linalg.solve(square, x[0, 1]), jnp.linalg.cholesky(square @ square.T) + w.sum()


@pytest.mark.parametrize("function", [network, factorise])
def test_a_dump_after_optimisation_computes_what_jax_does(compiler, function):
    rng = np.random.default_rng(0)
    inputs = [rng.normal(size=shape).astype(np.float32) for shape in [(1, 2, 4, 4), (3, 2, 3, 3)]]
    compiled = jax.jit(function).lower(*inputs).compile()
    options = _hlo.HloPrintOptions()
    options.print_large_constants = True
    text = compiled.runtime_executable().hlo_modules()[0].to_string(options)
    assert "fusion(" in text
    assert_same_values(compiler.load(text, XLA)(*inputs), compiled(*inputs), 1e-4)


def test_the_signature_has_names_nesting_and_tokens(compiler):
    text = module(
        "pair = (token[], (s32[], ())) parameter(1)\n%unused.1 = token[] parameter(0)\n"
        "r = (token[], (s32[], ())) copy(pair)"
    )
    program = compiler.load(text, XLA)
    assert str(program.signature) == (
        "(unused.1: token, pair: (token, (int32[], ()))) -> (token, (int32[], ()))"
    )
    assert program(None, (None, (np.int32(7), ()))) == (None, (7, ()))


def test_the_entry_option_picks_a_computation_and_ignores_the_rest(compiler):
    text = module("w = f32[9] constant({...})", f"%part {{ {PV} r = f32[4] negate(v) }}")
    assert_same_values(compiler.load(text, XLA, entry="%part")(V), -V)
    assert "(the module has part, main)" in str(compiler.refusal(text, XLA, entry="whole"))


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", " "),
        lambda text: text.replace(" = ", "=").replace("\n", "\t// é\n"),
    ],
)
def test_how_a_file_was_saved_changes_nothing(compiler, save):
    text = OLD["gather"].text
    assert compiler.emit(save(text), XLA, "stablehlo") == compiler.emit(text, XLA, "stablehlo")
