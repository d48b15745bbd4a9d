"""The Relay front end's time against IREE's, and its memory against the weights' size."""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from tensorkiln import relay
from tensorkiln.compiler import mlir
from tensorkiln.compiler.frontends.relay.reader import read
from tensorkiln.compiler.request import Request
from tensorkiln.compiler.source import Source
from tensorkiln.schema.build import BuildOptions
from tests.support.building import Compiler

TIME_GOAL, MEMORY_GOAL = 1 / 3, 5
WEIGHT_BYTES, LAYERS = 100_000_000, 25


def transformer(layers=12, tokens=64, width=768, heads=12):
    """GPT-2's layers, with the normalisations spelt out as TVM's importers leave them."""
    params, lines = [f"%x: Tensor[({tokens}, {width}), float32]"], []

    def let(value):
        lines.append(f"%{len(lines)} = {value};")
        return f"%{len(lines) - 1}"

    def weight(*shape):
        params.append(f"%w{len(params)}: Tensor[({', '.join(map(str, shape))}), float32]")
        return f"%w{len(params) - 1}"

    def dense(x, inputs, outputs):
        return let(f"nn.dense({x}, {weight(outputs, inputs)}, units={outputs}) + {weight(outputs)}")

    def norm(x):
        centred = let(f"{x} - mean({x}, axis=[-1], keepdims=True)")
        spread = f"sqrt(mean(power({centred}, 2f), axis=[-1], keepdims=True) + 1e-05f)"
        return let(f"{centred} / {spread} * {weight(width)} + {weight(width)}")

    x = "%x"
    for _ in range(layers):
        parts = let(f"split({dense(norm(x), width, 3 * width)}, indices_or_sections=3, axis=1)")
        q, k, v = (
            let(f"transpose(reshape({parts}.{i}, newshape=[0, {heads}, -1]), axes=[1, 0, 2])")
            for i in range(3)
        )
        scores = let(f"nn.softmax(nn.batch_matmul({q}, {k}, transpose_b=True) / 8f)")
        mixed = let(f"transpose(nn.batch_matmul({scores}, {v}), axes=[1, 0, 2])")
        x = let(f"{x} + {dense(let(f'nn.batch_flatten({mixed})'), width, width)}")
        h = dense(norm(x), width, 4 * width)
        h = let(f"0.5f * {h} * (1f + tanh(0.797885f * ({h} + 0.044715f * power({h}, 3f))))")
        x = let(f"{x} + {dense(h, 4 * width, width)}")
    return f"def @main({', '.join(params)}) {{\n" + "\n".join([*lines, x, "}"])


def time_ratio(text):
    compiler = Compiler()
    started = time.perf_counter()
    lowered = compiler.emit(text, emit="stablehlo")
    middle = time.perf_counter()
    compiler.emit(lowered)
    ours, iree = middle - started, time.perf_counter() - middle
    compiler.sandbox.close()
    print(f"to StableHLO {ours:.2f} s, IREE {iree:.2f} s: {ours / iree:.2f} (goal {TIME_GOAL:.2f})")
    return ours / iree


def with_embedded_weights():
    width = round((WEIGHT_BYTES / LAYERS / 4) ** 0.5)
    body = x = relay.Var("x", relay.TensorType([1, width]))
    for seed in range(LAYERS):
        values = np.random.default_rng(seed).random((width, width), np.float32)
        weight = relay.Constant(relay.TensorType(values.shape), values.tobytes())
        body = relay.Call(relay.Op("nn.dense"), [body, weight], {"units": width})
    return relay.Module({"main": relay.Function([x], body)}).astext()


def memory_ratio(path):
    """How far reading the file raises this process's peak. Run it in a fresh one."""
    with mlir.session():
        before = int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()
        read(Request([Source("source-0", path)], BuildOptions()))
    peak = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024
    ratio = (peak - before) / WEIGHT_BYTES
    print(f"peak memory for {WEIGHT_BYTES:,} bytes of weights: {ratio:.1f}x (goal {MEMORY_GOAL})")
    return ratio


def main():
    if sys.argv[1:]:
        return memory_ratio(Path(sys.argv[1])) > MEMORY_GOAL
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(with_embedded_weights())
        file.flush()
        is_heavy = subprocess.run([sys.executable, "-m", "benchmarks.relay", file.name]).returncode
    return time_ratio(transformer()) > TIME_GOAL or is_heavy


if __name__ == "__main__":
    sys.exit(main())
