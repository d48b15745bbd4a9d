"""A target in IREE's terms: flags, runtime driver, and the CPU features that its code needs."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from tensorkiln.compiler.backends.iree import driver
from tensorkiln.compiler.forks import in_fork
from tensorkiln.compiler.workshop import Shelf, key_of
from tensorkiln.cpu import FEATURES
from tensorkiln.schema.nvidia import ptx_architecture
from tensorkiln.schema.problem import Fault, fault, suggestion
from tensorkiln.schema.target import Target

_FLAGS = [
    "--iree-input-type=stablehlo",
    # IREE's defaults narrow f64 to f32 without a word.
    "--iree-input-demote-f64-to-f32=false",
    "--iree-vm-target-extension-f64=true",
    "--iree-vm-target-truncate-unsupported-floats=false",
    "--iree-vm-bytecode-module-strip-source-map=true",
]


@dataclass(frozen=True)
class Device:
    name: str
    driver: str
    flags: list[str]
    assembly_suffix: str
    cpu_features: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def resolve(target: Target, shelf: Shelf) -> Device:
    device = _RESOLVERS[target.kind](target, shelf)
    return replace(device, flags=[*_FLAGS, *device.flags])


def _llvm(target: Target, shelf: Shelf) -> Device:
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
    described, complaints = _describe(flags, shelf)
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


def _cuda(target: Target, _: Shelf) -> Device:
    used = ptx_architecture(target.arch or "")
    flags = ["--iree-hal-target-device=cuda", f"--iree-cuda-target={used}"]
    return Device("gpu", "cuda", flags, ".ptx", notes=target.notes)


def _rocm(target: Target, shelf: Shelf) -> Device:
    flags = ["--iree-hal-target-device=hip", f"--iree-rocm-target={target.mcpu}"]
    _require_gpu(flags, shelf, f"mcpu: IREE knows no AMD GPU named {target.mcpu!r}")
    return Device("gpu", "hip", flags, ".rocmasm")


def _vulkan(target: Target, shelf: Shelf) -> Device:
    flags = ["--iree-hal-target-device=vulkan"]
    if target.arch:
        flags.append(f"--iree-vulkan-target={target.arch}")
        _require_gpu(flags, shelf, f"arch: IREE knows no Vulkan GPU named {target.arch!r}")
    return Device("gpu", "vulkan", flags, ".spirv.mlir")


def _metal(target: Target, _: Shelf) -> Device:
    # Apple's shader compiler runs only on macOS, so the module holds source, compiled at load.
    flags = ["--iree-hal-target-device=metal", "--iree-metal-compile-to-metallib=false"]
    return Device("gpu", "metal", flags, ".metal")


_RESOLVERS: dict[str, Callable[[Target, Shelf], Device]] = {
    "llvm": _llvm,
    "cuda": _cuda,
    "rocm": _rocm,
    "vulkan": _vulkan,
    "metal": _metal,
}


def _require_gpu(flags: list[str], shelf: Shelf, otherwise: str) -> None:
    if "iree_gpu.target" not in _describe(flags, shelf)[0]:
        raise _refusal(otherwise)


def _describe(flags: list[str], shelf: Shelf) -> tuple[str, str]:
    """IREE's own expansion of the flags, empty if it has none, and what LLVM said meanwhile.

    Asked in a fork, because some unknown names make IREE exit or segfault.
    """
    key = key_of("target", *flags)
    if known := shelf.find([key]).get(key):
        described, complaints = json.loads(known)
        return described, complaints
    forked = in_fork(lambda: driver.describe_target(flags).encode())
    answer = (forked.value or b"").decode(), forked.said
    if forked.value:
        shelf.keep(key, json.dumps(answer).encode())
    return answer


def _refusal(detail: str) -> Fault:
    return fault("invalid_target", f"config: {detail}")
