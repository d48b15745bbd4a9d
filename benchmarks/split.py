"""A chain of large convolutions on two one-thread CPU devices, against one such device."""

import sys
import tempfile
from pathlib import Path
from statistics import median

import jax
import numpy as np
from jax import lax

from benchmarks.measuring import TARGET, seconds
from tensorkiln import Client, load
from tests.support.building import assert_same_values, stablehlo_of
from tests.support.server import Server

LAYERS, BATCH, CHANNELS, SIZE = 4, 2, 64, 112
ROUNDS = 9


def network(x, kernels):
    x = jax.nn.relu(x)  # a whole operator first, as in a real network
    for kernel in kernels:
        x = jax.nn.relu(lax.conv(x, kernel, (1, 1), "SAME"))
    return x


def main():
    random = np.random.default_rng(0)
    x = random.normal(size=(BATCH, CHANNELS, SIZE, SIZE)).astype("f4")
    kernels = random.normal(0, 0.05, (LAYERS, CHANNELS, CHANNELS, 3, 3)).astype("f4")
    text = stablehlo_of(lambda x: network(x, kernels), x)
    devices = [{"name": name, "target": TARGET, "rate": 1, "threads": 1} for name in "ab"]
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder)) as server,
        Client(server.url) as kiln,
    ):
        programs = {
            split: load(
                kiln.compile(text, {"kind": "composite", "split": split, "devices": devices})
            )
            for split in ("none", "auto", "N", "H", "CIN", "COUT")
        }
    whole = programs["none"](x)
    times = {split: [] for split in programs}
    for program in programs.values():
        assert_same_values(program(x), whole, 1e-3)
    for _ in range(ROUNDS):
        for split, program in programs.items():
            times[split].append(seconds(lambda program=program: program(x)))

    print("| `split` | Stages | Time | Speed against one device |\n|---|---|---|---|")
    speeds = {split: median(times["none"]) / median(each) for split, each in times.items()}
    for split, program in programs.items():
        stages, time = len(program.manifest.stages), median(times[split])
        print(f"| `{split}` | {stages} | {time * 1000:.0f} ms | {speeds[split]:.2f} |")
    return 0 if speeds["auto"] >= 1.5 else 1


if __name__ == "__main__":
    sys.exit(main())
