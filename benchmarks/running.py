"""Run time of our artifacts, against stock IREE's for the same CPU and against `jax.jit`."""

import subprocess
import sys
import timeit
from statistics import geometric_mean, median

import jax

from benchmarks.measuring import PEER, heading, row, seconds, service, verdict
from benchmarks.programs import PROGRAMS
from tensorkiln import Artifact, load
from tensorkiln.bundle import read_module
from tensorkiln.runtime.iree_module import Module
from tests.support.building import assert_same_values

ROUNDS, ROUND_SECONDS = 15, 0.1


def calls_of(server, model):
    """By name, calls that copy nothing in or out; and what tuning chose, in how many seconds."""
    text = model.lowered().as_text()
    jitted, on_device = jax.jit(model.function), jax.device_put(model.arguments)
    calls = {"xla": lambda: jax.block_until_ready(jitted(*on_device))}
    modules = {"stock": subprocess.check_output([*PEER, "-"], input=text.encode())}
    server.reconnect()
    for optimize in ("fast", "default", "tune"):
        took = seconds(server.post, text, "miss", optimize=optimize)
        bundle = Artifact(server.post(text, "hit", optimize=optimize, emit="bundle"))
        assert_same_values(load(bundle)(*model.arguments), calls["xla"](), 1e-3)
        [stage] = bundle.manifest.stages
        modules[optimize] = read_module(bundle.content, stage)
    outputs = bundle.manifest.signature.flat_outputs
    for name, module in modules.items():
        calls[name] = Module(module, "local-task", outputs).bound_to(model.arguments)
    return calls, stage.tuning.chosen, took


def race(calls):
    """Median seconds for each call. They take turns."""
    counts = {n: int(ROUND_SECONDS / seconds(call)) + 1 for n, call in calls.items()}
    rounds = [
        {n: median(timeit.repeat(call, number=1, repeat=counts[n])) for n, call in calls.items()}
        for _ in range(ROUNDS)
    ]
    return {name: median(times[name] for times in rounds) for name in calls}


def main():
    found = []
    ratios = ("Default / stock", "`fast` / stock", "`tune` / stock", "`tune` / XLA")
    heading("Program", "Stock IREE", *ratios, "Chosen", "Tuning took")
    with service() as server:
        for name, make in PROGRAMS.items():
            calls, chosen, took = calls_of(server, make())
            found.append(t := race(calls))
            to_stock = [t[each] / t["stock"] for each in ("default", "fast", "tune")]
            tuning = ", ".join(chosen) or "nothing", f"{took:.0f} s"
            row(name, f"{t['stock'] * 1000:,.2f} ms", *to_stock, t["tune"] / t["xla"], *tuning)
    mean = geometric_mean(t["tune"] / t["stock"] for t in found)
    return verdict(
        {
            "default never over 1.05 of stock": all(
                t["default"] <= 1.05 * t["stock"] for t in found
            ),
            f"tune at 0.75 of stock: {mean:.2f}": mean <= 0.75,
            "tune never over 2 times XLA": all(t["tune"] <= 2 * t["xla"] for t in found),
        }
    )


if __name__ == "__main__":
    sys.exit(main())
