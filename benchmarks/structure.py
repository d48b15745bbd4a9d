"""Run time of indexing, sorting and loops: our artifact against stock IREE's for the same text.

A ratio under 1 means that ours is quicker. Every index is in range, since stock IREE needs that.
Arguments pick programs by the start of their names.
"""

import sys
import time
import timeit

import iree.compiler
import iree.runtime
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from tests.support.building import Compiler, stablehlo_of

STOCK_FLAGS = ["--iree-llvmcpu-target-cpu=x86-64-v3"]
random = np.random.default_rng(0)


def floats(*shape):
    return random.standard_normal(shape, np.float32)


def pool(image):
    return lax.reduce_window(image, -np.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")


def fill_rows(table):
    return lax.fori_loop(0, 200, lambda i, t: t.at[i + 1].set(t[i] + 1), table)


def recur(xs):
    return lax.scan(lambda h, x: (jnp.tanh(h + x),) * 2, xs[0], xs)[1]


TABLE, TOKENS = floats(8192, 256), random.integers(0, 8192, 4096, np.int32)
PROGRAMS = {
    "embedding lookup": (lambda table, at: table[at], TABLE, TOKENS),
    "embedding gradient": (lambda t, at, g: t.at[at].add(g), TABLE, TOKENS, floats(4096, 256)),
    "row writes in a loop": (fill_rows, TABLE[:256]),
    "scan of 500 steps": (recur, floats(500, 64)),
    "max pooling": (pool, floats(1, 112, 112, 64)),
    "top 40 of 50,000": (lambda x: lax.top_k(x, 40), floats(1, 50_000)),
    "top 5 of 256 x 1,000": (lambda x: lax.top_k(x, 5), floats(256, 1000)),
    "sort of 32 x 4,096": (jnp.sort, floats(32, 4096)),
    "sort of 50,000": (jnp.sort, floats(50_000)),
}


def seconds(module, arguments):
    config = iree.runtime.Config("local-sync")
    loaded = iree.runtime.VmModule.copy_buffer(config.vm_instance, module)
    main = iree.runtime.load_vm_module(loaded, config)["main"]
    on_device = [iree.runtime.asdevicearray(config.device, each) for each in arguments]
    return min(timeit.repeat(lambda: main(*on_device), timer=time.process_time, number=1, repeat=3))


def main():
    jax.config.update("jax_platforms", "cpu")
    compiler = Compiler()
    print(f"{'program':24}{'stock ms':>10}{'ours ms':>10}{'ratio':>8}")
    for name, (function, *arguments) in PROGRAMS.items():
        if not name.startswith(tuple(sys.argv[1:]) or ""):
            continue
        text = stablehlo_of(function, *arguments)
        stock = iree.compiler.compile_str(
            text, target_backends=["llvm-cpu"], extra_args=STOCK_FLAGS
        )
        module = compiler.emit(text)
        theirs, ours = seconds(stock, arguments), seconds(module, arguments)
        print(f"{name:24}{theirs * 1e3:10.2f}{ours * 1e3:10.2f}{ours / theirs:8.2f}", flush=True)
    compiler.sandbox.close()


if __name__ == "__main__":
    main()
