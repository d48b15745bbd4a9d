"""What passes from one compile stage to the next."""

from dataclasses import dataclass, field

from jaxlib.mlir import ir

from tensorkiln.compiler.mlir import functions
from tensorkiln.schema.diagnostic import Diagnostic
from tensorkiln.schema.signature import Signature


@dataclass
class Program:
    module: ir.Module
    """StableHLO. An operation's location is its place in the uploaded text."""
    entry: str
    """The function to compile. It is `main`, and flat, once the shared passes have run."""
    signature: Signature
    """Nested as in the source. Its leaves are the entry's tensors, in order."""
    notes: list[Diagnostic] = field(default_factory=list)

    @property
    def function(self) -> ir.OpView:
        return functions(self.module)[self.entry]
