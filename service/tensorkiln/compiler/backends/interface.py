"""What the pipeline asks of a back end."""

from pathlib import Path
from typing import Protocol

from tensorkiln.compiler.program import Program
from tensorkiln.schema.manifest import Requirements


class Backend(Protocol):
    """Built from a target, which it refuses with `invalid_target` if it cannot serve it."""

    extension: str
    device: str
    requirements: Requirements
    """Complete once a module has been emitted."""

    def legalise(self, program: Program) -> None:
        """Rewrite what the compiler would refuse or get wrong."""

    def emit_module(self, program: Program, out: Path) -> None: ...

    def emit_assembly(self, program: Program, out: Path) -> None: ...
