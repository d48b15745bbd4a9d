"""An update in place must not show in another value that has the same buffer."""

import re
import subprocess
import sys

import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from tests.compiler.structure.differential import assert_agrees_with_xla, joined, text_of
from tests.support.building import TARGET, assert_same_values, stablehlo_of
from tests.support.programs import ROOT

# In a new process: IREE takes its flags only once, and a fork of one with threads can hang.
WAVES = """
import sys
from fuzz.building import MemoryCache
from tensorkiln.compiler.backends.iree import driver, kernels
from tensorkiln.compiler.backends.iree.device import resolve
from tensorkiln.compiler.backends.iree.walking import operations_named
from tensorkiln.schema.target_kinds import build_target
from tensorkiln.tags.catalogue import BUILT_IN

device = resolve(build_target(BUILT_IN[sys.argv[2]]), MemoryCache())
driver.set_process_flags([*device.flags, *kernels.FLAGS])
session = driver.Session()
session.lower_to_flow(module := session.parse(sys.argv[1]), device)
session.schedule(module, device)
print(*operations_named(module, "stream.cmd.concurrent"))
"""
OVERLAP = """
import sys
from tensorkiln.compiler.backends.iree import driver, races

session = driver.Session()
print(races.has_overlapping_copy(session.parse(sys.argv[1])))
"""

barrier = lax.optimization_barrier
X, ROWS = np.arange(15, dtype=np.float32).reshape(5, 3), np.int32([1, 3])
ADDED = X + np.isin(np.arange(5), ROWS)[:, None]


def check(compiler, *cases):
    """Each case is a function of X and of one that adds 1 to ROWS, then its right results."""
    texts = [
        text_of(lambda x, at, f=f: f(x, lambda y: y.at[at].add(1)), X, ROWS) for f, *_ in cases
    ]
    got = compiler.load(joined(texts))(*[X, ROWS] * len(cases))
    assert_same_values(got, [right for _, *results in cases for right in results], tolerance=0)


def test_an_input_that_is_returned_and_updated(compiler):
    check(
        compiler,
        (lambda x, add: (x, add(x)), X, ADDED),
        (lambda x, add: (x.ravel(), add(x)), X.ravel(), ADDED),
        (lambda x, add: (jnp.concatenate([x[:0], x * 1]), add(x)), X, ADDED),
    )


def test_a_barrier_whose_operand_or_result_is_updated(compiler):
    def twice(y, add):
        return lax.fori_loop(0, 2, lambda _, z: add(barrier(z)) - z + y, y)

    check(
        compiler,
        (lambda x, add: add(barrier(y := -x)) * y, (ADDED - 2 * X) * -X),
        (lambda x, add: (barrier(y := -x), add(y)), -X, ADDED - 2 * X),
        (lambda x, add: add((pair := barrier((x, x)))[0]) * pair[1], ADDED * X),
        (twice, ADDED),
    )


def test_a_barrier_on_what_a_loop_or_a_branch_passes_through(compiler):
    def loop(x, add):
        turns = x[0, 0].astype("int32")  # none
        new, old = lax.fori_loop(0, turns, lambda _, pair: (add(pair[0]), pair[0]), (x, x))
        return new, add(barrier(old))

    def branch(x, add):
        return x, add(barrier(lax.cond(x[0, 0] < 1, lambda: x, lambda: -x)))

    check(compiler, (loop, X, ADDED), (branch, X, ADDED))


def test_a_read_comes_before_the_updates_that_follow_it(compiler):
    def step(keys, values, new):
        seen = (keys * values).sum()
        keys = lax.dynamic_update_slice(keys, new + new, (0, 0))
        return seen, keys + lax.dynamic_update_slice(values, new * new, (0, 0))

    def two_caches(x, y, new):
        return step(-x, -y, new)

    assert_agrees_with_xla(compiler, (two_caches, X, ADDED, X[3:]))


def test_a_part_of_a_concatenation_is_read_after_it_is_written():
    """Which thread wins a race is chance, so this reads the schedule."""

    def first_part(x):
        return lax.dynamic_slice(jnp.concatenate([x * x, jnp.zeros(8, "f4")]), (0,), x.shape)

    def two_parts(x):
        return jnp.concatenate([x * x, jnp.zeros(8, "f4")])

    def commands_at_once(function):
        command = [sys.executable, "-c", WAVES, stablehlo_of(function, X.ravel()), TARGET]
        waves = subprocess.check_output(command, cwd=ROOT, text=True)
        return set(re.findall(r"stream\.cmd\.(copy|dispatch|fill)", waves))

    assert commands_at_once(two_parts) == {"dispatch", "fill"}
    assert not commands_at_once(first_part) >= {"dispatch", "copy"}


def test_a_constant_that_is_updated_as_the_module_loads_and_in_a_call(compiler):
    def put_twice(x, at, values):
        fixed = np.int32([[0], [2], [1], [1], [2]])
        return [jnp.put_along_axis(x, each, values, 1, inplace=False) for each in (fixed, at)]

    assert_agrees_with_xla(compiler, (put_twice, X, np.int32([[2], [0], [0], [2], [1]]), -X[:, :1]))


def test_each_turn_of_a_loop_updates_the_same_tensor_from_outside_it(compiler):
    def summed(base, x, add):
        turns = x[1, 0].astype("int32")  # three
        return lax.fori_loop(0, turns, lambda i, total: total + add(base, i), x)

    def add_to_row(base, i):
        return base.at[jnp.stack([i, i])].add(1)

    def of_an_input(base, x):
        return summed(base, x, add_to_row)

    def of_a_product(base, x):
        return summed(base * x, x, add_to_row)

    assert_agrees_with_xla(compiler, (of_an_input, ADDED, X), (of_a_product, ADDED, X))


def test_a_loop_reads_its_state_before_it_updates_it(compiler):
    def function(x, y, part, at):
        def step(state, _):
            return state + y, lax.dynamic_update_slice(state, part, (at, at, at))

        return lax.scan(step, x, length=2, reverse=True)

    x = np.arange(16, dtype="int32").reshape(1, 4, 4)
    assert_agrees_with_xla(compiler, (function, x, -x, x[:, 1:, 1:], np.int32(0)))


def test_a_loop_over_the_tensor_that_a_branch_chose(compiler):
    def function(x, which):
        rows = lax.cond(which > 0, lambda: jnp.full_like(x, 2), lambda: x + x)
        return lax.scan(lambda state, row: (state + row, state[0] + row), x[:3] * 0, rows)

    x = np.arange(192, dtype="int32").reshape(64, 3)
    assert_agrees_with_xla(compiler, (function, x, np.int32(0)))


def test_a_large_shift_whose_slice_has_another_use(compiler):
    def shifted(x, part):
        return lax.dynamic_update_slice_in_dim(x, part, 1, 0)

    def returned(x, _):
        return shifted(x, x[:-1]), x[:-1]

    def put_in_two(x, y):
        return shifted(y, x[:-1]), shifted(x, x[:-1])

    def through_a_view(x, y):
        part = x.ravel()[: -x.shape[1]].reshape(-1, x.shape[1])
        return shifted(x, part), jnp.concatenate([part, y[:1]])

    x = np.arange(400_000, dtype="int32").reshape(4, -1)
    assert_agrees_with_xla(compiler, *((f, x, -x) for f in (returned, put_in_two, through_a_view)))
    assert not compiler.last.notes


@pytest.mark.parametrize(("offset", "overlaps"), [(0, True), (60, True), (64, False)])
def test_a_copy_onto_its_own_source_is_noticed(offset, overlaps):
    text = f"""util.func @main(%buffer: !stream.resource<transient>, %size: index) {{
      %c0 = arith.constant 0 : index
      %c64 = arith.constant 64 : index
      %to = arith.constant {offset} : index
      %done = stream.cmd.execute with(%buffer as %b: !stream.resource<transient>{{%size}}) {{
        stream.cmd.copy %b[%c0], %b[%to], %c64
          : !stream.resource<transient>{{%size}} -> !stream.resource<transient>{{%size}}
      }} => !stream.timepoint
      util.return
    }}"""
    said = subprocess.check_output([sys.executable, "-c", OVERLAP, text], text=True)
    assert said.strip() == str(overlaps)


def test_a_constant_that_takes_an_input_s_place_in_a_loop(compiler):
    def function(x, turns):
        def step(_, state):
            return jnp.asarray(ADDED), jnp.asarray(ADDED) * 2, sum(state)

        return lax.fori_loop(0, turns, step, (x, x, x))

    assert_agrees_with_xla(compiler, *((function, X, np.int32(turns)) for turns in (0, 3)))


def test_results_that_start_from_tensors_which_only_a_barrier_tells_apart(compiler):
    def function(*arrays):
        def add(sums, terms):
            return tuple(a + b for a, b in zip(sums, terms, strict=True))

        # So many operands that the initial values get kernels of their own.
        zeros = (np.float32(0),) * len(arrays)
        return lax.reduce_window(arrays, zeros, add, (1, 2), (1, 1), ((0, 0), (0, 1)))

    assert_agrees_with_xla(compiler, (function, *(X + 20 * i for i in range(7))))
