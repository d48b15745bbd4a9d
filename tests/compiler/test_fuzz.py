"""The program generator: a quick run, and proof that a run can find a fault."""

import itertools
import json
import re
import subprocess
import sys

import numpy as np

from fuzz.case import Case
from fuzz.generator import generate
from fuzz.shrinker import fewest
from tests.support.programs import ROOT

# The generator, on a back end that forgets to reverse.
SPOILT = """
import sys
from fuzz.__main__ import main
from tensorkiln.compiler.backends.iree.backend import IreeBackend
from tensorkiln.compiler.mlir import operations, replace

def forget_reversals(backend, program, legalise=IreeBackend.legalise):
    for op in operations(program.module, "stablehlo.reverse"):
        replace(op, [op.operand])
    legalise(backend, program)

IreeBackend.legalise = forget_reversals
sys.exit(main())
"""


def python(*arguments):
    """A process of its own, since the generator forks before XLA has started."""
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def test_generated_programs_are_right_on_every_back_end(tmp_path):
    run = python("-m", "fuzz", "--seed", 0, "--count", 20, "--out", tmp_path)
    assert run.returncode == 0, run.stdout + run.stderr
    for target in ("x86-64/v3", "xla/x86-64-avx2"):
        assert f"\n{target}: 20 right, 0 wrong, 0 crashed, 0 refused\n" in run.stdout
    assert re.search(r"onnxruntime: \d\d right, 0 wrong, 0 crashed, 0 refused", run.stdout)
    assert "\nreference: 0 right" not in run.stdout


def test_a_wrong_value_is_found_shrunk_and_saved(tmp_path):
    def starts_with_a_flip(seed):
        first, *others = generate(seed).steps
        return first.rule == "jax.flip" and len(others) == 2

    seed = next(filter(starts_with_a_flip, itertools.count(92)))
    options = ["--seed", seed, "--count", 1, "--target", "x86-64/v3", "--out", tmp_path]
    run = python("-c", SPOILT, *options)
    assert run.returncode == 1
    assert f"1 wrong: other values, from jax.flip (seeds {seed})" in run.stdout
    [program] = tmp_path.glob("*.mlir")
    assert program.read_text().count("stablehlo.") == 1
    stored = np.load(program.with_suffix(".npz"))
    assert json.loads(str(stored["spec"]))["outputs"][0]["shape"] == list(stored["out0"].shape)
    assert not np.array_equal(stored["in0"], stored["out0"])
    np.testing.assert_array_equal(np.sort(stored["in0"], None), np.sort(stored["out0"], None))


def test_a_focus_draws_nearly_all_steps_from_its_rules():
    steps = [step.rule for seed in range(10) for step in generate(seed, ["*.sort"]).steps]
    drawn = [rule for rule in steps if "." in rule]
    assert sum(rule.endswith(".sort") for rule in drawn) > 0.7 * len(drawn)


def test_programs_that_fail_only_together_are_cut_down_to_those():
    cases = [Case(generate(seed), {}) for seed in range(9)]
    needed = {*cases[2].program.outputs, *cases[7].program.outputs}
    kept = fewest(cases, lambda batch: needed <= set(batch.program.outputs))
    assert [case.program.name for case in kept] == ["2", "7"]


def test_a_seed_always_gives_the_same_program():
    for seed in range(5):
        first, again = generate(seed), generate(seed)
        assert first.text == again.text
        assert all(map(np.array_equal, first.inputs.values(), again.inputs.values()))
