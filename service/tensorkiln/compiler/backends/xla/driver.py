"""XLA's CPU compiler, called in this process through jaxlib's private API."""

import os
import re
from pathlib import Path

from jaxlib import _jax, xla_client
from jaxlib.mlir import ir

from tensorkiln.compiler.mlir import first_error
from tensorkiln.compiler.source import unsupported
from tensorkiln.runtime.xla_module import cpu_device
from tensorkiln.schema.xla_isa import Isa

# The machine that an executable was built for: the end of its triple, its CPU, its features.
_MACHINE = re.compile(rb"-linux-gnu\x12[^\x1a]+\x1a[\x80-\xff]?.([+-][\w.,+-]+)", re.DOTALL)


def cap_instructions(isa: Isa) -> None:
    """XLA reads this once, on its first use in the process, and ignores a per-compile setting."""
    os.environ["XLA_FLAGS"] = f"--xla_cpu_max_isa={isa.name}"


def compile_module(
    module: ir.Module, dump_to: Path | None = None, level: int | None = None
) -> bytes:
    """`level` is LLVM's optimisation level, if not XLA's default."""
    options = xla_client.CompileOptions()
    debug = options.executable_build_options.debug_options
    if dump_to:
        debug.xla_dump_to = str(dump_to)
    if level is not None:
        debug.xla_backend_optimization_level = level
    device = cpu_device()
    try:
        built = device.client.compile_and_load(module, xla_client.DeviceList((device,)), options)
        return bytes(device.client.serialize_executable(built))
    except _jax.JaxRuntimeError as error:
        cause, at = first_error(str(error))
        raise unsupported(f"XLA cannot compile this: {cause}", at) from None


def enabled_features(executable: bytes) -> set[str]:
    """The CPU features that LLVM was allowed to use, as the executable records them."""
    found = _MACHINE.match(executable, executable.rindex(b"-linux-gnu\x12"))
    assert found
    return {word[1:] for word in found[1].decode().split(",") if word.startswith("+")}
