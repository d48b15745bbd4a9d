"""Each stock tool still has its fault, and TensorKiln does not. `scripts/workarounds` runs this.

It needs a process of its own, since XLA cannot be used in a fork of one that has used it.
"""

from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest

from tensorkiln import load
from tensorkiln.compiler import mlir
from tensorkiln.compiler.forks import in_fork
from tensorkiln.compiler.passes.shared import name_of, run_passes, shared_passes
from tensorkiln.compiler.pipeline import FRONT_ENDS
from tensorkiln.compiler.request import Request
from tensorkiln.compiler.source import Source
from tensorkiln.compiler.verify.evaluator import Evaluator
from tensorkiln.runtime.iree_module import Module
from tensorkiln.schema.build import BuildOptions
from tensorkiln.schema.formats import detect_format
from tensorkiln.schema.problem import Fault
from tests.support.building import XLA, BuildCache
from tests.workarounds import stock
from tests.workarounds.faults import FAULTS, passes_of

TARGETS = {"iree": "x86-64/v3", "xla": XLA}


@pytest.fixture(scope="module")
def cache():
    return BuildCache()


@pytest.mark.parametrize("fault", [f for f in FAULTS if f.tool == "python"], ids=str)
def test_script(fault):
    theirs = stock.run(partial(stock.load_python, fault), [])
    assert_stock_has(fault, theirs)


@pytest.mark.parametrize(
    "fault", [f for f in FAULTS if f.tool != "python" and not f.given("target")], ids=str
)
def test_program(compiler, cache, fault):
    try:
        bundle = compiler.emit(fault.text, TARGETS[fault.tool], "bundle", cache)
    except Fault as error:
        ours = stock.Run(failure="refuses", said=error.problem.detail)
        inputs = [np.float32(values) for values in fault.values("input")]
    else:
        inputs = inputs_of(fault, compiler.last.signature.flat_inputs)
        ours = stock.run(lambda: load(bundle).call_flat, inputs)
    want = None
    if refusals := fault.given("product"):
        assert ours.failure == "refuses", "TensorKiln accepts it"
        assert refusals[0].removeprefix("refuses ") in ours.said
    else:
        assert not ours.failure, f"TensorKiln {ours.failure}: {ours.said}"
        if "repeats" in fault.given("stock"):
            assert not ours.repeats, "TensorKiln repeats too"
            want = ours.outputs
        else:
            want = right_values(fault, inputs, ours.outputs)
            assert agree(fault, ours.outputs, want), f"TensorKiln gives {ours.outputs}, not {want}"
    if fault.has_pass:
        forked = in_fork(lambda: assert_rewritten(fault) or b"")
        assert forked.value is not None, forked.cause
    theirs = stock.run(partial(stock.LOADERS[fault.tool], fault), inputs)
    assert_stock_has(fault, theirs, want, ours.cpu_seconds)


@pytest.mark.parametrize("fault", [f for f in FAULTS if f.given("target")], ids=str)
def test_program_for_another_device(compiler, cache, fault):
    """Only Vulkan's artifacts can run here, on lavapipe."""
    [target] = fault.given("target")
    bundle = compiler.emit(fault.text, target, "bundle", cache)
    fused_less = any("less fusion" in note.message for note in compiler.last.notes)
    assert fused_less == ("fuses less" in fault.given("product"))
    if "wrong" not in fault.given("stock") and not fault.given("expect"):
        assert_stock_has(fault, stock.run(lambda: stock.compile_iree(fault) and list, []))
        return
    signature = compiler.last.signature
    inputs = inputs_of(fault, signature.flat_inputs)
    ours = stock.run(lambda: load(bundle).call_flat, inputs)
    assert not ours.failure, f"TensorKiln {ours.failure}: {ours.said}"
    want = right_values(fault, inputs, ours.outputs)
    assert agree(fault, ours.outputs, want), f"TensorKiln gives {ours.outputs}, not {want}"

    def load_stock():
        # IREE's own Python wrapper cannot read a Vulkan buffer back.
        module = Module(stock.compile_iree(fault), "vulkan", signature.flat_outputs)
        return lambda *inputs: module(inputs)

    assert_stock_has(fault, stock.run(load_stock, inputs), want)


def assert_stock_has(fault, run, want=None, our_seconds=0):
    claims, is_right = fault.given("stock"), want is not None and agree(fault, run.outputs, want)

    def holds(claim):
        how, _, detail = claim.partition(" ")
        if run.failure:
            return how == run.failure and detail in run.said
        if how == "slower":
            return run.cpu_seconds > float(detail) * our_seconds
        return {"wrong": not is_right, "repeats": run.repeats}.get(how, False)

    if any(map(holds, claims)):
        return
    if run.failure:
        now = f"{run.failure}: {run.said.strip()[:600]}"
    elif want is not None and not is_right and "repeats" not in claims:
        now = f"gives {run.outputs}, not {want}"
    elif run.cpu_seconds > our_seconds and claims[0].startswith("slower"):
        now = f"takes {run.cpu_seconds:.3f} s, and TensorKiln {our_seconds:.3f} s"
    else:
        siblings = [f for f in FAULTS if (f.tool, f.name) == (fault.tool, fault.name)]
        passes = [f"the pass {fault.name}"] if fault.has_pass else []
        workaround = " and ".join([*passes, *fault.given("delete")])
        part = "its part of " if siblings != [fault] else ""
        pytest.fail(f"The fault is gone. Delete {fault} and {part}{workaround}.")
    pytest.fail(f"{fault} says {claims}, and the stock tool now {now}")


def inputs_of(fault, tensors):
    random, given = np.random.default_rng(0), fault.values("input")
    if not given:
        given = [random.integers(1, 100, tensor.shape) for tensor in tensors]
    return [filled(v, tensor.dtype, tensor.shape) for v, tensor in zip(given, tensors, strict=True)]


def filled(values, dtype, shape):
    array = np.array(values, dtype)
    return np.resize(array, [array.shape[i] if n is None else n for i, n in enumerate(shape)])


def right_values(fault, inputs, like):
    if stated := fault.values("expect"):
        return [filled(values, x.dtype, x.shape) for values, x in zip(stated, like, strict=True)]

    def evaluate(*inputs):
        with read(fault) as program:
            return Evaluator(program).run(inputs)

    reference = stock.run(lambda: evaluate, inputs)
    assert not reference.failure, f"the reference {reference.failure}: {reference.said}"
    return reference.outputs


def agree(fault, got, want):
    [tolerance] = fault.values("tolerance") or [1e-6]

    def same(a, b):
        if a.shape != b.shape:
            return False
        if b.dtype.kind in "biu":  # IREE's own runtime gives unsigned integers as signed ones
            return np.array_equal(a.astype(b.dtype), b)
        return np.allclose(a.astype(complex), b.astype(complex), tolerance, 0, equal_nan=True)

    return len(got) == len(want) and all(map(same, got, want))


@contextmanager
def read(fault):
    """The program as a back end gets it."""
    request = Request([Source("source-0", fault.path)], BuildOptions())
    with mlir.session():
        program = FRONT_ENDS[detect_format(fault.text.encode())](request)
        run_passes(program, shared_passes({}))
        yield program


def assert_rewritten(fault):
    with read(fault) as program:
        for rewrite in passes_of(fault.tool):
            before = mlir.canonical_text(program.module)
            run_passes(program, [rewrite])
            if name_of(rewrite) == fault.name and mlir.canonical_text(program.module) != before:
                return
    pytest.fail(f"{fault.name} leaves this program as it is")
