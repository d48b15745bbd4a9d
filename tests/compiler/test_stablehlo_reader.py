import io

import jax
import numpy as np
import pytest
from jaxlib.mlir import ir

from tensorkiln.compiler import mlir
from tensorkiln.compiler.frontends.stablehlo.locations import blank_locations
from tests.support.building import assert_same_values
from tests.support.programs import MLP

X = np.array([1, -2, 3], np.float32)
TWO_FUNCTIONS = """
func.func @double(%x: tensor<f32>) -> tensor<f32> {
  %0 = stablehlo.add %x, %x : tensor<f32>
  return %0 : tensor<f32>
}
func.func @square(%x: tensor<f32>) -> tensor<f32> {
  %0 = stablehlo.multiply %x, %x : tensor<f32>
  return %0 : tensor<f32>
}
"""


def test_every_encoding_gives_the_same_module(compiler):
    function = jax.jit(lambda x: jax.nn.relu(x) * 2)
    lowered = function.lower(X)
    with mlir.session():
        ir.Module.parse(lowered.as_text()).operation.write_bytecode(bytecode := io.BytesIO())
        versioned = str(ir.Module.parse(jax.export.export(function)(X).mlir_module_serialized))
    encodings = [
        lowered.as_text(),
        lowered.as_text(debug_info=True),
        bytecode.getvalue(),
        versioned,
        jax.export.export(function)(X).mlir_module_serialized,
    ]
    assert len({compiler.emit(encoding) for encoding in encodings}) == 1
    assert_same_values(compiler.load(encodings[-1])(X), np.array([2, 0, 6], np.float32))


@pytest.mark.parametrize("text", [MLP.read_text(), TWO_FUNCTIONS.replace("@double", "@main")])
def test_a_bom_and_windows_line_ends_change_nothing(compiler, text):
    saved = f"// café\n{text}".replace("\n", "\r\n")
    clean = compiler.emit(text, emit="stablehlo")
    assert compiler.emit(saved.encode("utf-8-sig"), emit="stablehlo") == clean
    assert compiler.emit(saved.replace("\n", ""), emit="stablehlo") == clean
    assert compiler.emit(saved.encode("cp1252"), emit="stablehlo") == clean


def test_entry_picks_the_function(compiler):
    assert compiler.load(TWO_FUNCTIONS, entry="square")(3.0) == 9
    assert compiler.load(TWO_FUNCTIONS.replace("@square", "@main"), entry="double")(3.0) == 6
    assert "@double, @square" in compiler.refusal(TWO_FUNCTIONS).detail


def test_tuples_are_flattened_and_tokens_dropped(compiler):
    pair = "tuple<tensor<f32>, tuple<tensor<i32>>>"
    program = compiler.load(f"""
        func.func @main(%t: !stablehlo.token, %p: {pair}) -> ({pair}, !stablehlo.token) {{
          return %p, %t : {pair}, !stablehlo.token
        }}""")
    assert program(None, (1.5, (2,))) == ((1.5, (2,)), None)
    assert program.call_flat(1.5, 2) == [1.5, 2]


def test_an_error_points_at_the_uploaded_text_and_not_at_the_exporter_s(compiler):
    [error] = compiler.refusal("""#loc1 = loc("model.py":90:1)
func.func @main(%x: tensor<2xf32> loc("x"(#loc1)), %y: tensor<3xf32>) -> tensor<2xf32> {
  %0 = "stablehlo.add"(%x, %y) : (tensor<2xf32>, tensor<3xf32>) -> tensor<2xf32> loc(#loc1)
  return %0 : tensor<2xf32>
}""").diagnostics
    assert (error.line, error.column) == (3, 8)


def test_only_locations_are_blanked():
    text = 'call @alloc(%loc) {a = "loc(1)"} loc("f(\\")"("a":1:2)) // loc(\n#l = loc(unknown)\nx'
    kept = 'call @alloc(%loc) {a = "loc(1)"}                       // loc(\n                 \nx'
    assert blank_locations(text) == kept


def test_damaged_bytecode_is_the_program_s_fault(compiler):
    exported = jax.export.export(jax.jit(lambda x: -x))(X).mlir_module_serialized
    assert compiler.refusal(exported[:-40]).code == "invalid_program"


def test_recursion_is_refused_with_its_line(compiler):
    [error] = compiler.refusal("""func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %0 = func.call @main(%x) : (tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}""").diagnostics
    assert (error.line, error.message) == (2, "recursion cannot be compiled: @main calls @main")


def test_other_dialects_are_refused_by_name(compiler):
    [error] = compiler.refusal("""func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %0 = math.exp %x : tensor<f32>
  return %0 : tensor<f32>
}""").diagnostics
    assert (error.line, "math dialect" in error.message) == (2, True)


def test_calls_that_multiply_without_bound_are_refused(compiler):
    def doubling(name, callee):
        call = f"func.call @{callee}(%x) : (tensor<f32>) -> tensor<f32>"
        return f"""func.func @{name}(%x: tensor<f32>) -> tensor<f32> {{
          %a = {call}
          %b = {call}
          return %b : tensor<f32> }}"""

    chain = [doubling(f"f{i}", f"f{i + 1}" if i < 40 else "square") for i in range(41)]
    assert "operations" in compiler.refusal("\n".join([TWO_FUNCTIONS, *chain]), entry="f0").detail
    assert compiler.load("\n".join([TWO_FUNCTIONS, *chain]), entry="f38")(3.0) == 9


def test_nesting_past_the_limit_is_refused_with_its_line(compiler):
    deep = f"{'tuple<' * 100_000}{'>' * 100_000}"
    text = f"// {'(' * 300}\nfunc.func @main(%x: {deep}) {{ return }}"
    [error] = compiler.refusal(text).diagnostics
    assert (error.line, error.message) == (2, "this is nested over 200 levels deep")
