"""What the pipeline asks of a back end."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from tensorkiln.compiler.program import Program
from tensorkiln.runtime.values import Array
from tensorkiln.schema.manifest import Requirements, Tuning


class Backend(Protocol):
    """Built from a target, which it refuses with `invalid_target` if it cannot serve it."""

    extension: str
    device: str
    requirements: Requirements
    """Complete once a module has been emitted."""
    tuning: Tuning | None
    is_equivalent: bool
    """The module that was emitted is an earlier build's, and nothing was compiled."""

    def legalise(self, program: Program) -> None:
        """Rewrite what the compiler would refuse or get wrong."""

    def hurry(self) -> None:
        """From now on, compile sooner and give slower code."""

    def tune(self, program: Program, inputs: Sequence[Array] | None) -> None:
        """Choose how to compile a legalised program."""

    def emit_module(self, program: Program, out: Path) -> None: ...

    def emit_assembly(self, program: Program, out: Path) -> None: ...
