"""A target: the hardware that a program is compiled for."""

from typing import Any

from pydantic import ConfigDict

from tensorkiln.schema.model import Record

_ARCHITECTURES = {"amd64": "x86_64", "arm64": "aarch64"}


class Target(Record):
    """A validated config. Keys that only some kinds have are kept as extra fields."""

    model_config = ConfigDict(extra="allow")

    kind: str
    backend: str = "iree"
    mtriple: str | None = None
    mcpu: str | None = None
    mattr: list[str] = []
    mabi: str | None = None
    arch: str | None = None

    @property
    def config(self) -> dict[str, Any]:
        """The config object, as `register_tag` takes it."""
        return self.model_dump(mode="json", exclude_defaults=True)

    @property
    def cpu_architecture(self) -> str | None:
        """The first part of the triple, as `uname -m` spells it."""
        return architecture_name(self.mtriple.partition("-")[0]) if self.mtriple else None


def architecture_name(name: str) -> str:
    return _ARCHITECTURES.get(name.lower(), name.lower())
