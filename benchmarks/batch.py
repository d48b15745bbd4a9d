"""Forty different programs at once, against `xargs -P2 iree-compile`."""

import subprocess
import sys
from statistics import median

import jax

from benchmarks.measuring import PEER, ROUNDS, TARGET, heading, row, seconds, service, verdict
from examples.models import cnn, training_step, transformer_block

# No two have a size in common, so that they share next to no kernel.
MODELS = {
    **{f"block{n}": transformer_block(16 + 8 * n, 32 + 16 * n) for n in range(13)},
    **{f"cnn{n}": cnn(16 + 4 * n) for n in range(13)},
    **{f"step{n}": training_step(8 + 8 * n, 20 + 4 * n) for n in range(14)},
}


def main():
    with service() as server:
        files = [server.folder / f"{name}.mlir" for name in MODELS]
        for file, (function, arguments) in zip(files, MODELS.values(), strict=True):
            file.write_text(jax.jit(function).lower(*arguments).as_text())
        peer = ["xargs", "-0", "-P2", "-I{}", *PEER, "{}", "-o", "{}.vmfb"]
        ours = ["compile", *files, "-t", TARGET, "-o", server.folder / "{name}.vmfb"]
        listed, ratios = b"\0".join(map(bytes, files)), []
        heading("`xargs -P2 iree-compile`", "`kiln compile`", "Ratio")
        for _ in range(ROUNDS):
            server.empty_the_cache()
            theirs = seconds(subprocess.run, peer, input=listed, check=True)
            mine = seconds(server.kiln, *ours, check=True)
            ratios.append(mine / theirs)
            row(f"{theirs:.1f} s", f"{mine:.1f} s", ratios[-1])
    return verdict({"0.85 of the command's time": median(ratios) <= 0.85})


if __name__ == "__main__":
    sys.exit(main())
