"""Artifacts for other hardware, run by the stock runtime and compared with XLA's values.

.ci/cross fetches the programs that neither Debian nor the lock file has, and runs these.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from examples.models import MODELS
from tensorkiln import load
from tensorkiln.errors import ExecutionError
from tests.support.building import assert_same_values, exported, stablehlo_of
from tests.support.system import program

pytestmark = pytest.mark.system
RUNNER = Path(sys.executable).with_name("iree-run-module")


@pytest.fixture(scope="module")
def models():
    """The example models as one program: its text, its inputs, and XLA's results."""
    made = [make() for make in MODELS.values()]
    inputs = [arguments for _, arguments in made]

    def together(*inputs):
        return [model(*arguments) for (model, _), arguments in zip(made, inputs, strict=True)]

    return stablehlo_of(together, *inputs), jax.tree.leaves(inputs), jax.jit(together)(*inputs)


def check_run(compiler, models, folder, target, command):
    text, inputs, expected = models
    (folder / "main.vmfb").write_bytes(compiler.emit(text, target))
    flags = ["--module=main.vmfb", "--function=main"]
    for index, array in enumerate(inputs):
        np.save(folder / f"in{index}.npy", array)
        flags.append(f"--input=@in{index}.npy")
    outputs = [folder / f"out{index}.npy" for index in range(len(jax.tree.leaves(expected)))]
    flags += [f"--output=@{output}" for output in outputs]
    subprocess.run([*command, *flags], cwd=folder, check=True)
    assert_same_values(list(map(np.load, outputs)), expected, tolerance=2e-4)


# QEMU emulates the named CPU alone, so an instruction that the hardware lacks fails here too.
@pytest.mark.parametrize(
    ("target", "cpu"),
    [
        ("raspberry-pi/4b-aarch64", "cortex-a72"),
        ("raspberry-pi/5", "cortex-a76"),
        ("aws/graviton2", "neoverse-n1"),
        ("aws/graviton4", "max,sve128=on"),
        ("android/cortex-a720", "max,sve=off"),
    ],
)
def test_aarch64_under_qemu(compiler, models, tmp_path, aarch64_runner, target, cpu):
    check_run(compiler, models, tmp_path, target, aarch64_runner(cpu))


def test_vulkan_on_lavapipe(compiler, models, tmp_path, lavapipe):
    check_run(compiler, models, tmp_path, "vulkan/generic", [RUNNER, "--device=vulkan"])


def test_narrow_types_and_long_rows_on_lavapipe(compiler, lavapipe):
    def function(small, half, brain, mask, logits):
        return (
            jnp.dot(small, small.T, preferred_element_type="int32"),
            small[:3, :5] + small[3:6, :5],
            half @ half.T,
            brain @ brain.T,
            jnp.where(mask[0, 0], half, 1).sum(1),
            jnp.where(mask, half, -9).max(1),
            half > 0,
            jax.nn.log_softmax(logits),
            jnp.sort(logits[0, :900]),
            (unsigned := small.astype("uint32")) - unsigned.sum(0),
        )

    random = np.random.default_rng(0)
    whole = random.integers(-2, 3, (16, 64))
    inputs = np.int8(whole * 50), np.float16(whole), whole.astype(jnp.bfloat16), whole > 0
    inputs += (np.float32(random.normal(size=(1, 70001))),)
    program = compiler.load(stablehlo_of(function, *inputs), "vulkan/generic")
    assert_same_values(program(*inputs), jax.jit(function)(*inputs))


def test_products_whose_results_are_transposed_on_lavapipe(compiler, lavapipe):
    def function(x, kernel, rows):
        layout = ("NWC", "WIO", "NWC")
        return (
            jax.lax.conv_general_dilated(x, kernel, (1,), "VALID", None, None, layout, 2),
            jnp.einsum("ngi,igo->ngo", x.reshape(16, 2, 2), rows),
        )

    random = np.random.default_rng(0)
    inputs = [np.float32(random.integers(1, 9, s)) for s in ((8, 2, 4), (1, 2, 8), (2, 2, 4))]
    program = compiler.load(stablehlo_of(function, *inputs), "vulkan/generic")
    assert_same_values(program(*inputs), jax.jit(function)(*inputs), tolerance=0)


def test_loops_longer_than_lavapipe_allows(compiler, lavapipe):
    def function(x, at):
        return (
            jnp.argmax(x * jnp.arange(x.size)),
            jnp.zeros(5, "int32").at[at].add(x),
            x @ at,
            jnp.cumsum(x),
        )

    inputs = np.random.default_rng(0).integers(-6, 7, (2, 140001), "int32")
    program = compiler.load(stablehlo_of(function, *inputs), "vulkan/generic")
    assert_same_values(program(*inputs), jax.jit(function)(*inputs), tolerance=0)


def test_half_precision_pools_and_casts_on_lavapipe(compiler, lavapipe):
    def function(half, whole):
        pooled = jax.lax.reduce_window(half, 0.0, jax.lax.add, (2, 1), (1, 1), "VALID")
        return pooled, whole.astype("bfloat16") + jnp.arange(17, dtype="bfloat16")

    whole = np.random.default_rng(0).integers(-9, 9, (16, 17), "int32")
    inputs = np.float16(whole), whole
    program = compiler.load(stablehlo_of(function, *inputs), "vulkan/generic")
    assert_same_values(program(*inputs), jax.jit(function)(*inputs), tolerance=0)


def test_unsigned_division_on_lavapipe(compiler, lavapipe):
    def function(*pairs):
        return [(jax.lax.div(x, y), jax.lax.rem(x, y)) for x, y in pairs]

    def pair(dtype):
        top = np.iinfo(dtype).max
        edges = np.array([0, 1, 2, 7, top // 2, top // 2 + 1, top - 1, top], dtype)
        return np.meshgrid(edges, edges)

    inputs = [pair("uint8"), pair("uint32")]
    program = compiler.load(stablehlo_of(function, *inputs), "vulkan/generic")
    got = program.call_flat(*jax.tree.leaves(inputs))
    assert_same_values(got, jax.jit(function)(*inputs), tolerance=0)


def test_a_product_that_is_broadcast_on_lavapipe(compiler, lavapipe):
    def function(x, y, z):
        return (x @ y)[:, None] * z

    random = np.random.default_rng(0)
    inputs = [np.float32(random.integers(1, 9, s)) for s in ((17, 5), (5,), (17, 90))]
    program = compiler.load(stablehlo_of(function, *inputs), "vulkan/generic")
    assert_same_values(program(*inputs), jax.jit(function)(*inputs), tolerance=0)


def test_parts_that_start_within_a_vector_on_lavapipe(compiler, lavapipe):
    def function(x, y, at):
        return (
            x[:, 2:66] @ y,
            x.reshape(-1)[1:1025] * 2,
            y.reshape(-1, 2) @ jax.lax.slice(x, (0, 8), (4, 9), (2, 1))[:, 0],
            x.astype("float16")[:, 4:68].sum(1),
            jnp.pad(x * 2, ((0, 0), (1, 3))),
            jnp.concatenate([x[0, :2], y.ravel() * 3, x[1, :2]]),
            jax.lax.dynamic_slice(x, (0, at), (64, 64)) + y,
            jax.lax.dynamic_update_slice(x, y * y, (0, at)),
        )

    random = np.random.default_rng(0)
    inputs = [*(np.float32(random.integers(1, 9, (64, n))) for n in (128, 64)), np.int32(5)]
    program = compiler.load(stablehlo_of(function, *inputs), "vulkan/generic")
    assert_same_values(program(*inputs), jax.jit(function)(*inputs), tolerance=0)
    assert not any("less fusion" in note.message for note in compiler.last.notes)


def test_open_sizes_on_lavapipe(compiler, lavapipe):
    def function(x, y):
        rest = 2 * x[:, 1:]  # empty where the length is 1
        return (
            jnp.concatenate([x[:2], y, x[2:] + 1]),
            jnp.concatenate([rest, x[:, :1]], 1),
            jnp.pad(x, ((2, 3), (2, 1), (3, 1)), "edge"),
            jax.lax.optimization_barrier((rest + 1, rest.sum(1))),
        )

    program = compiler.load(exported(function, *["float32 5, n, 7"] * 2), "vulkan/generic")
    for length in (1, 4, 9):
        inputs = np.float32(np.random.default_rng(0).integers(1, 9, (2, 5, length, 7)))
        got = program.call_flat(*inputs)
        assert_same_values(got, jax.jit(function)(*inputs), tolerance=0)


@pytest.mark.parametrize(
    "function",
    [jnp.sum, jnp.argmax, lambda x: x @ x, lambda x: jnp.zeros(3, "int32").at[x % 3].add(1)],
)
def test_an_open_loop_longer_than_lavapipe_allows_stops_the_call(compiler, lavapipe, function):
    program = compiler.load(exported(function, "int32 n"), "vulkan/generic")
    x = np.arange(70000, dtype="int32")
    assert_same_values(program(x[:65000]), jax.jit(function)(x[:65000]), tolerance=0)
    with pytest.raises(ExecutionError, match="input 0 do not suit this Vulkan driver"):
        program(x)


def test_an_empty_input_on_lavapipe(compiler, lavapipe):
    program = compiler.load(
        """func.func @main(%a: tensor<?x4xi8>, %b: tensor<2x4xi8>) -> tensor<?x4xi8> {
          %n = stablehlo.negate %a : tensor<?x4xi8>
          %c = stablehlo.concatenate %n, %b, dim = 0
            : (tensor<?x4xi8>, tensor<2x4xi8>) -> tensor<?x4xi8>
          return %c : tensor<?x4xi8>
        }""",
        "vulkan/generic",
    )
    rows = np.arange(8, dtype="int8").reshape(2, 4)
    assert_same_values(program(rows[:0], rows), rows, tolerance=0)


def test_a_kernel_with_many_open_sizes_on_lavapipe(compiler, lavapipe):
    def function(at, *tables):
        return sum(table[at, at] for table in tables)

    tables = [np.arange(12 + 3 * i, dtype="int32").reshape(3, -1) for i in range(20)]
    at = np.int32([2, 0, 1])
    for count in (8, 20):
        text = exported(function, at, *(f"int32 a{i}, b{i}" for i in range(count)))
        got = compiler.load(text, "vulkan/generic")(at, *tables[:count])
        assert_same_values(got, function(at, *tables[:count]), tolerance=0)


def test_load_runs_a_program_split_between_a_cpu_and_vulkan(client, lavapipe):
    devices = [{"name": "cpu", "target": "x86-64/v2"}, {"name": "gpu", "target": "vulkan/generic"}]
    x = np.arange(24, dtype="f4").reshape(4, 6)
    text = jax.jit(lambda a: a @ a.T).lower(x).as_text()
    program = load(client.compile(text, {"kind": "composite", "split": "H", "devices": devices}))
    assert {stage.requires.driver for stage in program.manifest.stages} == {"local-task", "vulkan"}
    assert_same_values(program(x), x @ x.T)


@pytest.mark.parametrize(
    ("target", "gpu"),
    [
        ("nvidia/tesla-p100", "sm_60"),
        ("nvidia/jetson-tx2", "sm_62"),
        ("nvidia/jetson-agx-xavier", "sm_72"),
        ("nvidia/jetson-orin-nano", "sm_87"),
        ("nvidia/nvidia-a100", "sm_80"),
        ("nvidia/nvidia-h100", "sm_90a"),
        ("nvidia/geforce-rtx-5090", "sm_120"),
    ],
)
def test_ptxas_assembles_the_ptx_for_the_real_gpu(compiler, models, tmp_path, target, gpu):
    ptxas = program("ptxas", ".ci/cross")
    module = compiler.emit(models[0], target)
    listings = re.findall(rb"\.version \d+\.\d+\s+\.target [^\0]+", module)
    assert any(b".entry" in listing for listing in listings)
    for listing in listings:
        (tmp_path / "main.ptx").write_bytes(listing)
        subprocess.run([ptxas, f"--gpu-name={gpu}", "main.ptx"], cwd=tmp_path, check=True)


@pytest.mark.may_skip
def test_cuda_on_this_machine_s_gpu(compiler, models, tmp_path):
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    found = shutil.which(query[0]) and subprocess.run(query, capture_output=True, text=True)
    if not found or found.returncode:
        pytest.skip("needs an NVIDIA GPU")
    target = {"kind": "cuda", "arch": f"sm_{found.stdout.split()[0].replace('.', '')}"}
    check_run(compiler, models, tmp_path, target, [RUNNER, "--device=cuda"])
