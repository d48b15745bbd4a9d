"""Refuse what talks to the host, or to another device, while the program runs."""

from tensorkiln.compiler.mlir import operations, position
from tensorkiln.compiler.passes.single_device import needs_several
from tensorkiln.compiler.program import Program
from tensorkiln.compiler.source import unsupported

_MESSAGES = ("stablehlo.send", "stablehlo.recv")
_FEEDS = ("stablehlo.infeed", "stablehlo.outfeed")


def check_transfers(program: Program) -> None:
    for op in operations(program.module, *_MESSAGES, *_FEEDS, "stablehlo.custom_call"):
        name, at = op.operation.name, position(op.location)
        if name == "stablehlo.custom_call":
            target = op.call_target_name.value
            if target.startswith("xla_") and "python" in target and "callback" in target:
                raise unsupported(
                    f"{target} is a host transfer: a callback to the exporter's Python process",
                    at,
                    help="remove jax.debug.print, pure_callback and io_callback before exporting",
                )
        elif name in _MESSAGES and not op.is_host_transfer.value:
            raise needs_several(op, "unlike a host transfer, it needs a peer device")
        else:
            raise unsupported(
                f"{name} is a host transfer, which an artifact cannot make",
                at,
                help="pass the values as parameters and results",
            )
