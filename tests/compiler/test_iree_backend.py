import subprocess
import sys

import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from tests.support.building import assert_same_values, stablehlo_of
from tests.support.programs import MLP

# What each target's own instruction set leaves in the assembly of a small matrix product.
MARKS = {
    "x86-64/v2": "mulps",
    "x86-64/v3": "vfmadd",
    "x86-64/v4": "%zmm",
    "raspberry-pi/4b-aarch64": "fmla",
    "riscv/rv64gcv": "vsetivli",
    "nvidia/nvidia-a100": ".target sm_80",
    "nvidia/nvidia-h100": ".target sm_89",
    "amd/mi300x": "gfx942",
    "vulkan/generic": "spirv.module",
    "apple/m1-gpu": "metal_stdlib",
}
PRODUCT = """
func.func @main(%a: tensor<32x32xf32>, %b: tensor<32x32xf32>) -> tensor<32x32xf32> {
  %0 = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0]
      : (tensor<32x32xf32>, tensor<32x32xf32>) -> tensor<32x32xf32>
  return %0 : tensor<32x32xf32>
}"""


@pytest.mark.parametrize("tag", MARKS)
def test_each_target_gets_its_own_instructions_and_the_same_bytes_every_time(compiler, tag):
    assert MARKS[tag] in compiler.emit(PRODUCT, tag, "asm").decode()
    renamed = MLP.read_text().replace("hidden", "h").replace("mlp", "other")
    assert compiler.emit(MLP.read_text(), tag) == compiler.emit(renamed, tag)


def test_f64_stays_f64(compiler):
    program = compiler.load("""
        func.func @main(%a: tensor<2xf64>, %b: tensor<f64>) -> (tensor<2xf64>, tensor<f64>) {
          %one = stablehlo.constant dense<1.0> : tensor<2xf64>
          %tiny = stablehlo.constant dense<1.0e-12> : tensor<f64>
          %0 = stablehlo.subtract %a, %one : tensor<2xf64>
          %1 = stablehlo.add %b, %tiny : tensor<f64>
          return %0, %1 : tensor<2xf64>, tensor<f64>
        }""")
    gap, total = program(np.array([1 + 2**-40, 1 - 2**-45]), 1.0)
    assert (gap.tolist(), total.item()) == ([2**-40, -(2**-45)], 1 + 1e-12)


SINE = """func.func @main(%a: tensor<4xf64>) -> tensor<4xf64> {
  %0 = stablehlo.sine %a : tensor<4xf64>
  return %0 : tensor<4xf64>
}"""


def test_a_link_failure_names_the_missing_function():
    # Straight to the driver, since our passes expand every function known to be missing.
    script = """if True:
        import sys
        from tensorkiln.compiler.backends.iree import driver
        from tensorkiln.compiler.backends.iree.device import Device
        try:
            driver.compile_module(sys.argv[1], sys.argv[2:], Device("cpu", "local-task", [], ".s"))
        except driver.IreeRefusal as refusal:
            print(refusal)"""
    flags = [
        "--iree-input-demote-f64-to-f32=false",
        "--iree-hal-target-device=local",
        "--iree-hal-local-target-device-backends=llvm-cpu",
    ]
    command = [sys.executable, "-c", script, SINE, *flags]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert said == "its runtime has no function named sin\n"


def test_a_refusal_has_the_users_line_and_none_of_irees_ir(compiler):
    [error] = compiler.refusal("""
        func.func @main(%a: tensor<?x?xf32>) -> tensor<?x?xf32> {
          %0 = stablehlo.unary_einsum %a, config = "ab->ba" : (tensor<?x?xf32>) -> tensor<?x?xf32>
          %1 = stablehlo.dot %0, %0 : (tensor<?x?xf32>, tensor<?x?xf32>) -> tensor<?x?xf32>
          return %1 : tensor<?x?xf32>
        }""").diagnostics
    assert error.message.endswith("no lowering for this form of stablehlo.unary_einsum")
    assert error.line == 3


def test_rows_picked_from_a_filled_tensor_compile_in_time(compiler):
    def function(at):
        rows = jnp.asarray(np.ones((4, 3), bool))[at % 4]
        return rows, lax.map(lambda row: row.at[:, 1:].set(row[0, 2]), rows)

    at = np.arange(5, dtype="int32").reshape(5, 1)
    program = compiler.load(stablehlo_of(function, at), seconds=120)
    assert_same_values(program(at), function(at))


def test_the_first_element_of_a_widened_tensor_compiles_in_time(compiler):
    def function(x):
        return jnp.fill_diagonal(x, x.astype("uint8").astype("int32").ravel()[0], inplace=False)

    x = np.arange(-3, 5, dtype="int32").reshape(2, 4)
    program = compiler.load(stablehlo_of(function, x), seconds=120)
    assert_same_values(program(x), function(x))
