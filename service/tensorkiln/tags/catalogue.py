"""The tags that every service starts with, and that `--local` knows."""

from typing import Any


def _x86(cpu: str) -> dict[str, Any]:
    return {"kind": "llvm", "mtriple": "x86_64-linux-gnu", "mcpu": cpu}


BUILT_IN: dict[str, dict[str, Any]] = {
    "x86-64/v2": _x86("x86-64-v2"),
    "x86-64/v3": _x86("x86-64-v3"),
    "x86-64/v4": _x86("x86-64-v4"),
    "raspberry-pi/4b-aarch64": {
        "kind": "llvm",
        "mtriple": "aarch64-linux-gnu",
        "mcpu": "cortex-a72",
        "mattr": ["+neon"],
    },
    "riscv/rv64gcv": {
        "kind": "llvm",
        "mtriple": "riscv64-linux-gnu",
        "mcpu": "generic-rv64",
        "mabi": "lp64d",
        "mattr": ["+m", "+a", "+f", "+d", "+c", "+v"],
    },
    "nvidia/nvidia-a100": {"kind": "cuda", "arch": "sm_80"},
    "nvidia/nvidia-h100": {"kind": "cuda", "arch": "sm_90a"},
    "amd/mi300x": {"kind": "rocm", "mcpu": "gfx942"},
    "vulkan/generic": {"kind": "vulkan"},
    "apple/m1-gpu": {"kind": "metal"},
    "xla/x86-64-avx2": _x86("x86-64-v3") | {"backend": "xla"},
}
