"""What a config of each kind may hold.

Values become compiler flags, so each has a pattern. Whether the compiler knows a CPU, a feature
or an architecture is left to the compiler, which every build asks.
"""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, field_validator

from tensorkiln.schema.model import Input
from tensorkiln.schema.problem import fault, suggestion, validated
from tensorkiln.schema.target import Target


def _like(pattern: str, expected: str) -> AfterValidator:
    def check(value: str) -> str:
        if len(value) > 64 or not re.fullmatch(pattern, value, re.ASCII):
            raise ValueError(f"must be {expected}, not {value[:64]!r}")
        return value

    return AfterValidator(check)


Triple = Annotated[
    str,
    _like(
        r"(x86_64|aarch64|arm64|armv[78]\w*|riscv(32|64))(-[\w.]+){1,4}",
        "an x86_64, aarch64, armv7 or riscv triple such as 'aarch64-linux-gnu'",
    ),
]
Name = Annotated[str, _like(r"\w[\w.-]*", "a name of letters, digits, '.', '_' and '-'")]
Feature = Annotated[str, _like(r"[+-]\w[\w.-]*", "a feature with its sign, such as '+avx2'")]


class _Kind(Input):
    kind: str
    backend: Literal["iree"] = "iree"


class _Llvm(_Kind):
    backend: Literal["iree", "xla"] = "iree"  # type: ignore[assignment]
    mtriple: Triple
    mcpu: Name | None = None
    mattr: list[Feature] = Field([], max_length=256)
    mabi: Name | None = None

    @field_validator("mcpu")
    @classmethod
    def _names_one_cpu(cls, mcpu: str | None) -> str | None:
        if mcpu and mcpu.lower() in ("native", "host"):
            raise ValueError(
                f"{mcpu!r} would mean whichever worker takes the job; "
                "name the CPU, or let the client describe its own with --target host"
            )
        return mcpu


class _Cuda(_Kind):
    arch: Annotated[str, _like(r"sm_\d{2,3}[af]?", "a compute capability such as 'sm_80'")]


class _Rocm(_Kind):
    mcpu: Annotated[str, _like(r"gfx[0-9a-f]+", "a GPU architecture such as 'gfx942'")]


class _Vulkan(_Kind):
    arch: Name | None = None


KINDS: dict[str, type[_Kind]] = {
    "llvm": _Llvm,
    "cuda": _Cuda,
    "rocm": _Rocm,
    "vulkan": _Vulkan,
    "metal": _Kind,
}


def build_target(config: dict[str, Any]) -> Target:
    """Validate a config and return a fresh target, or refuse with the key at fault."""
    kind = config.get("kind")
    if not isinstance(kind, str) or kind not in KINDS:
        near = suggestion(str(kind), KINDS)
        raise fault("invalid_target", f"config: kind must be one of {', '.join(KINDS)}{near}")
    checked = validated(KINDS[kind], config, f"{kind} config", "invalid_target")
    return Target.model_validate(checked.model_dump(by_alias=True, exclude_defaults=True))
