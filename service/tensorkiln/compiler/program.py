"""What passes from one compile stage to the next."""

from dataclasses import dataclass, field

from jaxlib.mlir import ir

from tensorkiln.compiler.mlir import functions
from tensorkiln.schema.diagnostic import Diagnostic
from tensorkiln.schema.signature import Signature, Tuple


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

    @property
    def flat_signature(self) -> Signature:
        """That of the module alone, which knows no nesting."""
        outputs = self.signature.flat_outputs
        return Signature(
            inputs=list(self.signature.flat_inputs),
            output=outputs[0] if len(outputs) == 1 else Tuple(items=list(outputs)),
        )
