"""Valid programs that no exporter writes get the right values or a 422, and never a 500."""

import errno
import io
from functools import partial

import numpy as np
import pytest
from jaxlib.mlir import ir

from tensorkiln.compiler import mlir
from tensorkiln.compiler.crashes import refusing_on_error
from tensorkiln.compiler.frontends.hlo.syntax.parser import parse
from tensorkiln.compiler.passes.shared import run_passes
from tensorkiln.compiler.program import Program
from tensorkiln.schema.problem import Fault
from tests.support.building import XLA, assert_same_values, main_of
from tests.support.programs import adder
from tests.support.server import TARGET

V = "tensor<2xf32>"
CORNERS = "sparse<[[0, 1], [1, 0]], [{}]>".format
BLOB = '{-# dialect_resources: { builtin: { blob: "0x040000000000803F00000040" } } #-}'
MANY = list(range(120))  # MLIR prints this many values as hexadecimal
# The dialect, the attribute, its type, and its values.
CONSTANTS = [
    *(
        ("stablehlo", CORNERS("1.5, -2.0"), f"2x2x{element}", [[0, 1.5], [-2, 0]])
        for element in ("f64", "f16", "bf16", "f8E4M3FN")
    ),
    ("stablehlo", CORNERS("-3, 7"), "2x2xi4", [[0, -3], [7, 0]]),
    ("mhlo", CORNERS("200, 7"), "2x2xui8", [[0, 200], [7, 0]]),
    ("chlo", CORNERS("true, false"), "2x2xi1", [[0, 1], [0, 0]]),
    (
        "stablehlo",
        CORNERS("(1.0, 2.0), (3.0, 4.0)"),
        "2x2xcomplex<f64>",
        [[0, 1 + 2j], [3 + 4j, 0]],
    ),
    ("stablehlo", "sparse<>", "2xf32", [0, 0]),
    ("stablehlo", "sparse<1, 5.0>", "2x2xf32", [[0, 0], [0, 5]]),
    ("stablehlo", "sparse<[[1], [1]], [5, 6]>", "2xi32", [0, 5]),
    ("stablehlo", f"sparse<{MANY}, {MANY}>", "121xi16", [*MANY, 0]),
    ("stablehlo", "dense_resource<blob>", "1xcomplex<f32>", [1 + 2j]),
    ("sdy", "sparse<[0, 2], (1.0, 2.0)>", "3xcomplex<f32>", [1 + 2j, 0, 1 + 2j]),
    ("sdy", "dense<(1.0, 2.0)>", "complex<f64>", 1 + 2j),
    ("sdy", "dense_resource<blob>", "2xf32", [1, 2]),
    ("arith", "dense<[(3.0, 4.0)]>", "1xcomplex<f32>", [3 + 4j]),
]


@pytest.mark.parametrize("target", [TARGET, XLA])
def test_constants_of_every_form_keep_their_values(compiler, target):
    lines, types = [], []
    for i, (dialect, attribute, type_, values) in enumerate(CONSTANTS):
        sizes = "".join(f"{size}x" for size in np.shape(values))
        types.append(f"tensor<{sizes}complex<f32>>")
        lines.append(f"%c{i} = {dialect}.constant {attribute} : tensor<{type_}>")
        lines.append(f"%r{i} = stablehlo.convert %c{i} : (tensor<{type_}>) -> {types[-1]}")
    results = ", ".join(f"%r{i}" for i in range(len(types)))
    text = main_of("", ", ".join(types), *lines, f"return {results} : {', '.join(types)}")
    want = [np.array(values, np.complex64) for *_, values in CONSTANTS]
    assert_same_values(compiler.load(f"{text}\n{BLOB}", target)(), want)


@pytest.mark.parametrize("target", [TARGET, XLA])
def test_unsigned_quantized_values_use_their_whole_range(compiler, target):
    stored = "tensor<2x!quant.uniform<u8:f32, 0.5>>"
    text = main_of(
        f"%x: {V}",
        f"{V}, {V}",
        f"%q = stablehlo.uniform_quantize %x : ({V}) -> {stored}",
        f'%c = "stablehlo.constant"() {{value = dense<[-1, 2]> : tensor<2xi8>}} : () -> {stored}',
        *(f"%{x}0 = stablehlo.uniform_dequantize %{x} : ({stored}) -> {V}" for x in "qc"),
        f"return %q0, %c0 : {V}, {V}",
    )
    got = compiler.load(text, target)([100, 200])
    assert_same_values(got, (np.float32([100, 127.5]), np.float32([127.5, 1])))


def applying(operation):
    return main_of(f"%x: {V}", V, f"%y = {operation} : ({V}) -> {V}", f"return %y : {V}")


def bytecode_of(text):
    with mlir.session():
        ir.Module.parse(text).operation.write_bytecode(bytecode := io.BytesIO())
    return bytecode.getvalue()


def test_a_name_that_is_not_utf8_is_refused_by_name(compiler):
    call = applying(r'stablehlo.custom_call @"caf\E9"(%x)')
    hlo = adder().replace("add(x, c)", r'custom-call(x), custom_call_target="caf\351"')
    for program, name, line in [
        (call, "xe9", 2),
        (bytecode_of(call), "xe9", None),
        (applying(r'call @"caf\E9"(%x)'), "xe9", 2),
        (hlo, "351", 5),
    ]:
        [error] = compiler.refusal(program).diagnostics
        assert ("caf" in error.message, name in error.message, error.line) == (True, True, line)


def test_names_and_attributes_that_mean_nothing_may_hold_anything(compiler):
    settings = r'{"\FF" = "\FE", z = dense<(1.0, 2.0)> : tensor<complex<f32>>}'
    named = rf'{{composite_attributes = {settings}, decomposition = @"\FF", "a.\FF"}}'
    odd = applying(f'stablehlo.composite "a.b" %x {named}')
    odd += applying('"stablehlo.abs"(%x)').replace("@main", r'private @"\FF"')
    plain = compiler.emit(applying('"stablehlo.abs"(%x)'), emit="stablehlo")
    assert {compiler.emit(each, emit="stablehlo") for each in (odd, bytecode_of(odd))} == {plain}


def stumble(program, error):
    [erased] = mlir.operations(program.module, "stablehlo.abs")
    mlir.replace(erased, [erased.operand])
    for op in mlir.operations(program.module):
        if op.operation.name == "stablehlo.negate":
            raise error


def run_stumbling(error):
    lines = f"%a = stablehlo.abs %x : {V}", f"%b = stablehlo.negate %a : {V}", f"return %b : {V}"
    with mlir.session():
        program = Program(ir.Module.parse(main_of(f"%x: {V}", V, *lines)), "main", None)
        run_passes(program, [partial(stumble, error=error)])


def test_an_unexpected_error_is_a_refusal_with_the_step_and_the_line():
    with pytest.raises(Fault) as caught:
        run_stumbling(KeyError("size"))
    problem = caught.value.problem
    assert (problem.status, problem.code) == (422, "compiler_crashed")
    assert problem.detail == "the compiler failed in the pass stumble: KeyError: 'size'"
    assert problem.diagnostics[0].line == 3

    def lower(instruction):
        return instruction.attributes["dimensions"]

    with pytest.raises(Fault) as caught, refusing_on_error("the parse phase"):
        lower(parse(adder(), "source-0").entry.root)
    assert caught.value.problem.diagnostics[0].line == 5


@pytest.mark.parametrize(
    "error",
    [MemoryError(), OSError(errno.ENOSPC, "full"), RuntimeError("std::bad_alloc")],
    ids=repr,
)
def test_a_lack_of_memory_or_disk_is_left_to_the_sandbox(error):
    with pytest.raises(type(error)):
        run_stumbling(error)
