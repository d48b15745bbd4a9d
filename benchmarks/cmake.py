"""A clean CMake build of 20 models: from a warm cache, against `iree-compile`. The goal is 4x."""

import compileall
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import jax

from benchmarks.measuring import PEER, TARGET, seconds
from examples.models import cnn, training_step, transformer_block
from tensorkiln.integrations import FILES
from tests.support.server import Server

ROUNDS, GOAL = 3, 4
MODELS = {
    **{f"block{tokens}": transformer_block(tokens) for tokens in range(16, 128, 16)},
    **{f"cnn{size}": cnn(size) for size in range(16, 44, 4)},
    **{f"step{batch}": training_step(batch) for batch in range(8, 56, 8)},
}
PROJECT = """cmake_minimum_required(VERSION 3.20)
project(models NONE)
include("{rules}")
foreach(name {names})
  set(source "${{PROJECT_SOURCE_DIR}}/${{name}}.mlir")
  if(PEER)
    add_custom_command(OUTPUT ${{name}}.vmfb DEPENDS "${{source}}"
                       COMMAND {peer} "${{source}}" -o ${{name}}.vmfb)
    add_custom_target(${{name}} ALL DEPENDS ${{name}}.vmfb)
  else()
    kiln_add_module(${{name}} SOURCES "${{source}}" TARGETS {target})
  endif()
endforeach()
"""


def clean_build(folder, environment, *definitions):
    """Seconds to configure and build in a new folder, with a process for each core."""
    with tempfile.TemporaryDirectory() as out:

        def build():
            for arguments in (
                ["-S", folder, "-B", out, "-G", "Ninja", *definitions],
                ["--build", out, f"-j{os.cpu_count()}"],
            ):
                subprocess.check_output(["cmake", *arguments], env=environment)

        taken = seconds(build)
        assert len(list(Path(out).rglob("*.vmfb"))) == len(MODELS)
    return taken


def main():
    with tempfile.TemporaryDirectory() as name, Server(folder := Path(name)) as server:
        for model, (function, arguments) in MODELS.items():
            (folder / f"{model}.mlir").write_text(jax.jit(function).lower(*arguments).as_text())
        peer = " ".join(f'"{word}"' for word in PEER)
        text = PROJECT.format(
            rules=FILES["cmake"], names=" ".join(MODELS), peer=peer, target=TARGET
        )
        (folder / "CMakeLists.txt").write_text(text)
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        environment = server.environment | {"KILN_URL": server.url, "PATH": path}
        compileall.compile_dir(FILES["cmake"].parents[1], quiet=1)  # as installing the wheel does
        server.kiln("lock", TARGET, cwd=folder, check=True)

        cold = clean_build(folder, environment)
        rounds = [
            (clean_build(folder, environment, "-DPEER=ON"), clean_build(folder, environment))
            for _ in range(ROUNDS)
        ]
    local, warm = map(median, zip(*rounds, strict=True))
    print("| Models | `iree-compile` | Cold cache | Warm cache | Command / warm |")
    print("|---|---|---|---|---|")
    print(f"| {len(MODELS)} | {local:.1f} s | {cold:.1f} s | {warm:.1f} s | {local / warm:.1f} |")
    return 0 if local / warm >= GOAL else 1


if __name__ == "__main__":
    sys.exit(main())
