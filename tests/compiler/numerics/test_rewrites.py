"""What each pass does to the text. The other tests here check the values."""

import re

import numpy as np
import pytest
from jaxlib.mlir import ir

from tensorkiln.compiler import mlir
from tensorkiln.compiler.backends.iree.passes.numerics import pipeline as passes
from tensorkiln.compiler.passes.shared import run_passes
from tensorkiln.compiler.passes.simplify import simplify
from tensorkiln.compiler.program import Program
from tensorkiln.schema.signature import Signature, Tuple
from tests.compiler.numerics.checking import binary, program_of, unary

SQUARE, LONG = np.empty((2, 2), "float32"), np.empty(2**17, "float32")
DOT = "stablehlo.dot %a, %b : ($a, $b) -> "


def rewritten(rewrites, lines, *arguments):
    """The text afterwards, and the lines that its operations point to."""
    with mlir.session():
        module = ir.Module.parse(program_of(lines, *arguments))
        program = Program(module, "main", Signature(inputs=[], output=Tuple(items=[])))
        run_passes(program, [*rewrites, simplify])
        module.operation.verify()
        body = mlir.operations(program.function)[:-2]
        computing = [op for op in body if op.operation.name != "stablehlo.constant"]
        return mlir.canonical_text(module), {mlir.position(op.location).line for op in computing}


def sum_of(element):
    return [
        f"%zero = stablehlo.constant dense<0.0> : tensor<{element}>",
        "stablehlo.reduce(%a init: %zero) applies stablehlo.add across dimensions = [0]"
        f" : ($a, tensor<{element}>) -> tensor<{element}>",
    ]


@pytest.mark.parametrize(
    ("rewrite", "before", "argument", "after"),
    [
        (passes.use_logic_for_booleans, [binary("add")], np.bool_([1]), "or %arg0, %arg1"),
        (
            passes.type_contractions,
            [f"{DOT}$a"],
            np.float16([[1]]),
            "dot %arg0, %arg1 : (tensor<1x1xf16>, tensor<1x1xf16>) -> tensor<1x1xf32> ... convert",
        ),
        (
            passes.type_contractions,
            [f"{DOT}tensor<i32>"],
            np.uint8([1]),
            "map ... convert ... dot %0, %1 : (tensor<1xi32>, tensor<1xi32>)",
        ),
        (
            passes.widen_reductions,
            sum_of("f16"),
            np.float16([1, 2]),
            "convert %arg0 ... add ... (tensor<2xf32>, tensor<f32>) -> tensor<f32> ... convert",
        ),
        (
            passes.isolate_lone_sums,
            [
                "%i = stablehlo.constant dense<1> : tensor<i32>",
                "stablehlo.dynamic_slice %a, %i, sizes = [1] : ($a, tensor<i32>) -> tensor<1xf32>",
                f"{DOT}tensor<f32>",
            ],
            SQUARE[0],
            "%1 = stablehlo.dot ... optimization_barrier %1",
        ),
        (passes.stage_long_sums, sum_of("f32"), LONG, "16x8192xf32 ... reduce ... reduce"),
        (
            passes.split_complex,
            [binary("subtract")],
            np.complex64([1]),
            "real %arg0 ... subtract %0, %2 ... subtract %1, %3 ... complex %4, %5",
        ),
        (
            passes.split_complex,
            [
                "%zero = stablehlo.constant dense<(0.0, 0.0)> : tensor<complex<f32>>",
                "stablehlo.reduce(%a init: %zero) applies stablehlo.add across dimensions = [0]"
                " : ($a, tensor<complex<f32>>) -> tensor<complex<f32>>",
            ],
            np.complex64([1, 2]),
            "applies stablehlo.add ... -> tensor<f32> ... applies stablehlo.add ... -> tensor<f32>",
        ),
        (
            passes.saturate_conversions,
            [unary("convert", "tensor<2x2xi8>")],
            SQUARE,
            "dense<-128> ... map ... compare ... convert ... select",
        ),
        (
            passes.expand_real_functions,
            ["%two = stablehlo.constant dense<2.0> : $a", binary("power").replace("%b", "%two")],
            SQUARE,
            "map ... multiply %arg2, %arg2 : tensor<f32> stablehlo.return",
        ),
        (
            passes.expand_chlo,
            [unary("chlo.tan"), "chlo.top_k(%a, k = 2) : $a -> ($a, tensor<2x2xi32>)"],
            SQUARE,
            "map ... stablehlo.tan ... chlo.top_k(%arg0, k = 2)",
        ),
    ],
)
def test_short_rewrites(rewrite, before, argument, after):
    text, _ = rewritten([rewrite], before, argument, argument)
    assert re.search(".*".join(map(re.escape, after.split(" ... "))), " ".join(text.split())), text


BATCH_NORM = """"stablehlo.batch_norm_training"(%a, %c, %c)
    {epsilon = 0.1 : f32, feature_index = 1} : ($a, $c, $c) -> ($a, $c, $c)"""
SOLVE = """"stablehlo.triangular_solve"(%a, %b) {left_side = true, lower = true,
    unit_diagonal = false, transpose_a = #stablehlo<transpose TRANSPOSE>} : ($a, $b) -> $a"""
FFT = "stablehlo.fft %a, type = RFFT, length = [2] : ($a) -> tensor<2x2xcomplex<f32>>"
RNG = """%two = stablehlo.constant dense<2> : tensor<1xi64> %x = stablehlo.rng %d, %d, %two,
    distribution = NORMAL : ($d, $d, tensor<1xi64>) -> $c"""


def through(element):
    small = f"tensor<2x2x{element}>"
    to, back = ("uniform_quantize", "uniform_dequantize") if "!" in element else ["convert"] * 2
    return [f"%x = {unary(to, small)}", f"stablehlo.{back} %x : ({small}) -> $a"]


@pytest.mark.parametrize(
    ("rewrite", "before", "gone"),
    [
        *(
            (passes.expand_real_functions, [line], line.partition('"(')[0][1:])
            for line in (unary("sine"), unary("cbrt"), binary("power"), binary("atan2"))
        ),
        (passes.expand_ffts, [FFT], "stablehlo.fft"),
        (passes.expand_cholesky, [unary("cholesky")], "stablehlo.cholesky"),
        (passes.expand_triangular_solves, [SOLVE], "triangular_solve"),
        (passes.expand_batch_norms, [BATCH_NORM], "batch_norm"),
        (passes.carry_small_types, through("f8E5M2"), "f8E5M2"),
        (passes.expand_quantized, through("!quant.uniform<i8:f32, 0.5>"), "quant"),
        (passes.expand_random_numbers, [RNG, "stablehlo.abs %x : ($c) -> $c"], "stablehlo.rng"),
        (passes.expand_integer_powers, ["stablehlo.power %e, %e : ($e, $e) -> $e"], "power"),
    ],
)
def test_expansions_keep_their_line_and_need_no_64_bit_type(rewrite, before, gone):
    arguments = SQUARE, SQUARE, SQUARE[0], SQUARE[0, 0], np.int32([1])
    assert gone in rewritten([], before, *arguments)[0]
    text, lines = rewritten([rewrite], before, *arguments)
    assert gone not in text
    assert not re.search(r"[<x]u?[fi]64>", text)
    assert lines <= {2, 3, 4}


def test_only_philox_is_expanded():
    line = "stablehlo.rng_bit_generator %a, algorithm = {} : ($a) -> ($a, tensor<2xui32>)"
    lines = map(line.format, ("DEFAULT", "PHILOX", "THREE_FRY"))
    text, _ = rewritten([passes.expand_bit_generators], lines, np.uint64([1, 2]))
    assert re.findall(r"algorithm = +(\w+)", text) == ["THREE_FRY"]


def test_an_ordinary_network_is_left_as_it_is():
    lines = [f"{DOT}$a", *map(unary, ("exponential", "tanh", "log", "rsqrt", "logistic"))]
    arguments = lines, SQUARE, SQUARE
    assert rewritten(passes.NUMERIC_PASSES, *arguments) == rewritten([], *arguments)
