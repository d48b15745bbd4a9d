"""Refusing text that is nested deeply enough to overflow the stack of MLIR's parser."""

import re
from collections.abc import Iterator

import numpy as np

from tensorkiln.compiler.frontends.stablehlo.locations import STRING
from tensorkiln.compiler.source import Position, unsupported

MAX_DEPTH = 200
_WEIGHTS = 'dense<"0x'
_NOT_BRACKETS = re.compile(rf"{STRING}|//[^\n]*|->".encode())
_STEPS = bytes(1 if c in b"([{<" else 255 if c in b")]}>" else 0 for c in range(256))


def check_nesting(text: str, file: str) -> None:
    # Weights are most of a large program, and finding their ends is far quicker than reading them.
    if _too_deep_at("".join(_around_weights(text))) is None:
        return
    if (offset := _too_deep_at(text)) is not None:
        at = Position(file, text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset))
        raise unsupported(f"this is nested over {MAX_DEPTH} levels deep", at)


def _too_deep_at(text: str) -> int | None:
    # One byte a character, so that an offset here is an offset in the text.
    plain = _NOT_BRACKETS.sub(lambda found: b" " * len(found[0]), text.encode("ascii", "replace"))
    steps = np.frombuffer(plain.translate(_STEPS), np.int8)
    too_deep = np.cumsum(steps[steps != 0], dtype=np.int32) > MAX_DEPTH
    return int(np.flatnonzero(steps)[too_deep.argmax()]) if too_deep.any() else None


def _around_weights(text: str) -> Iterator[str]:
    at = 0
    while (start := text.find(_WEIGHTS, at)) >= 0:
        start += len(_WEIGHTS)
        yield text[at:start]
        end = text.find('"', start)
        at = start if end < 0 or text.find("\n", start, end) >= 0 else end
    yield text[at:]
