"""Refuse, by name, the instructions that no artifact can run."""

from tensorkiln.compiler.frontends.hlo.syntax.tree import Module
from tensorkiln.compiler.source import unsupported

_HOST = (
    "is a host transfer, which a compiled artifact cannot make",
    "take the data as a parameter, or return it as a result",
)
_PEER = (
    "is a transfer between devices, so the program needs several replicas or partitions",
    "export the program for one device",
)
_NO_EQUIVALENT = ("has no equivalent in StableHLO", None)
_TRANSFERS = ("send", "send-done", "recv", "recv-done")
_REASONS: dict[str, tuple[str, str | None]] = {
    **dict.fromkeys(("infeed", "outfeed", "host-compute", "trace", *_TRANSFERS), _HOST),
    "ragged-all-to-all": _PEER,
    "rng-get-and-update-state": (
        "keeps state between calls, which an artifact cannot",
        "pass the state as a parameter of rng-bit-generator",
    ),
    **dict.fromkeys(("dynamic-reshape", "scaled-dot", "stochastic-convert"), _NO_EQUIVALENT),
}


def refuse_unsupported(module: Module) -> None:
    for each in module.instructions():
        if each.opcode in _REASONS:
            reason, help = _REASONS[each.opcode]
            if each.opcode in _TRANSFERS and each.attributes.get("is_host_transfer") != "true":
                reason = f"{_PEER[0]}; neither that nor a host transfer can be compiled"
            raise unsupported(f"{each} {reason}", each.at, help)
