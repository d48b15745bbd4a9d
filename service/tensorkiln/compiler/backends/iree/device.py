"""A target in IREE's terms: flags, runtime driver, and the CPU features that its code needs."""

import os
import re
import tempfile
from dataclasses import dataclass, field

from tensorkiln.compiler.backends.iree import driver
from tensorkiln.cpu import FEATURES
from tensorkiln.schema.nvidia import ptx_architecture
from tensorkiln.schema.problem import Fault, fault, suggestion
from tensorkiln.schema.target import Target


@dataclass(frozen=True)
class Device:
    name: str
    driver: str
    flags: list[str]
    assembly_suffix: str
    cpu_features: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def resolve(target: Target) -> Device:
    return _RESOLVERS[target.kind](target)


def _llvm(target: Target) -> Device:
    architecture = target.cpu_architecture or ""
    flags = [
        "--iree-hal-target-device=local",
        "--iree-hal-local-target-device-backends=llvm-cpu",
        "--iree-llvmcpu-debug-symbols=false",
        f"--iree-llvmcpu-target-triple={target.triple}",
        f"--iree-llvmcpu-target-cpu={target.mcpu or 'generic'}",
        f"--iree-llvmcpu-target-cpu-features={','.join(target.mattr)}",
    ]
    if target.mabi:
        flags.append(f"--iree-llvmcpu-target-abi={target.mabi}")
    described, complaints = _describe(flags)
    # LLVM only warns about a name that it does not know, and then compiles for a generic CPU.
    if "not a recognized processor" in complaints or "Unknown CPU" in complaints:
        accepted = re.search(r"List of accepted CPUs: (.*)", complaints)
        near = suggestion(target.mcpu or "", accepted[1].split(", ") if accepted else [])
        raise _refusal(f"mcpu: LLVM knows no {architecture} CPU named {target.mcpu!r}{near}")
    if unknown := re.search(r"'([^']*)' is not a recognized feature", complaints):
        near = suggestion(unknown[1], (f"+{name}" for name in FEATURES.get(architecture, ())))
        raise _refusal(f"mattr: LLVM knows no {architecture} feature {unknown[1]!r}{near}")
    if "target-abi" in complaints:
        raise _refusal(f"mabi: {complaints.splitlines()[0].removeprefix('note: ')}")
    if not described:
        raise _refusal(f"LLVM cannot build a machine from it: {complaints.strip()[-300:]}")

    listed = re.search(r'cpu_features = "([^"]*)"', described)
    signs = {word[1:]: word[0] for word in (listed[1].split(",") if listed else []) if word}
    features = [name for name in FEATURES.get(architecture, ()) if signs.get(name) == "+"]
    return Device("cpu", "local-task", flags, ".s", features)


def _cuda(target: Target) -> Device:
    used = ptx_architecture(target.arch or "")
    flags = ["--iree-hal-target-device=cuda", f"--iree-cuda-target={used}"]
    return Device("gpu", "cuda", flags, ".ptx", notes=target.notes)


def _rocm(target: Target) -> Device:
    flags = ["--iree-hal-target-device=hip", f"--iree-rocm-target={target.mcpu}"]
    _require_gpu(flags, f"mcpu: IREE knows no AMD GPU named {target.mcpu!r}")
    return Device("gpu", "hip", flags, ".rocmasm")


def _vulkan(target: Target) -> Device:
    flags = ["--iree-hal-target-device=vulkan"]
    if target.arch:
        flags.append(f"--iree-vulkan-target={target.arch}")
        _require_gpu(flags, f"arch: IREE knows no Vulkan GPU named {target.arch!r}")
    return Device("gpu", "vulkan", flags, ".spirv.mlir")


def _metal(target: Target) -> Device:
    # Apple's shader compiler runs only on macOS, so the module holds source, compiled at load.
    flags = ["--iree-hal-target-device=metal", "--iree-metal-compile-to-metallib=false"]
    return Device("gpu", "metal", flags, ".metal")


_RESOLVERS = {"llvm": _llvm, "cuda": _cuda, "rocm": _rocm, "vulkan": _vulkan, "metal": _metal}


def _require_gpu(flags: list[str], otherwise: str) -> None:
    if "iree_gpu.target" not in _describe(flags)[0]:
        raise _refusal(otherwise)


def _describe(flags: list[str]) -> tuple[str, str]:
    """IREE's own expansion of the flags, empty if it has none, and what LLVM said meanwhile.

    Asked in a fork, because some unknown names make IREE exit or segfault.
    """
    with tempfile.TemporaryFile("w+") as described, tempfile.TemporaryFile("w+") as complaints:
        if (pid := os.fork()) == 0:
            try:
                os.dup2(complaints.fileno(), 2)
                described.write(driver.compile_to("preprocessing", "module {}", flags))
                described.flush()
            except Exception as error:
                os.write(2, repr(error).encode())
            finally:
                os._exit(0)
        os.waitpid(pid, 0)
        described.seek(0)
        complaints.seek(0)
        return described.read(), complaints.read()


def _refusal(detail: str) -> Fault:
    return fault("invalid_target", f"config: {detail}")
