"""Refusing text that is nested deeply enough to overflow the stack of MLIR's parser."""

import re

import numpy as np

from tensorkiln.compiler.frontends.stablehlo.locations import STRING
from tensorkiln.compiler.source import Position, unsupported

MAX_DEPTH = 200
_NOT_BRACKETS = re.compile(rf"{STRING}|//[^\n]*|->".encode())
_STEPS = bytes(1 if c in b"([{<" else 255 if c in b")]}>" else 0 for c in range(256))


def check_nesting(text: str, file: str) -> None:
    # One byte a character, so that an offset here is an offset in the text.
    plain = _NOT_BRACKETS.sub(lambda found: b" " * len(found[0]), text.encode("ascii", "replace"))
    steps = np.frombuffer(plain.translate(_STEPS), np.int8)
    too_deep = np.cumsum(steps[steps != 0], dtype=np.int32) > MAX_DEPTH
    if too_deep.any():
        offset = int(np.flatnonzero(steps)[too_deep.argmax()])
        at = Position(file, text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset))
        raise unsupported(f"this is nested over {MAX_DEPTH} levels deep", at)
