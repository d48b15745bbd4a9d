"""Telling a program's format from its first bytes."""

import re
from typing import Literal

from tensorkiln.schema.problem import program_fault

Format = Literal["hlo", "stablehlo", "relay"]

HEAD_BYTES = 1 << 18
MLIR_BYTECODE_MAGIC = b"ML\xefR"
# What XLA's logging puts before each line of a module: Abseil's form, then TensorFlow's.
LOG_PREFIX = (
    r"(?:[IWEF]\d{4} [\d:.]{8,26} ++\d++|\d{4}-\d\d-\d\d [\d:.]{8,18} [IWEF]) [\w./-]++:\d++\]"
)

_BLANK = re.compile(r"(?:\s+|//[^\r\n]*|/\*.*?\*/)*+", re.DOTALL)
_OPENINGS: list[tuple[Format, re.Pattern[str]]] = [
    ("hlo", re.compile(rf"(?:{LOG_PREFIX}\s*+)*+(?:HloModule|ENTRY|FileNames)\b")),
    (
        "relay",
        re.compile(r"#\[\s*version\b|v0\.0\.\d|def\s+@|(extern\s+)?type\s|free_var\s|fn\b|let\s"),
    ),
    ("stablehlo", re.compile(r'module\b|func\.func\b|"(builtin\.module|func\.func)"|[#!]\w')),
    # A computation pasted without its module line: a name, perhaps a signature, then its body.
    ("hlo", re.compile(r"%?[\w.-]+\s*(\([^\n]*->[^\n]*)?\s*\{\s*(ROOT\s+)?%?[\w.-]+\s*=")),
]


def detect_format(head: bytes) -> Format | None:
    if head.startswith(MLIR_BYTECODE_MAGIC):
        return "stablehlo"
    text = _significant(head)
    return next((name for name, opening in _OPENINGS if opening.match(text)), None)


def require_format(head: bytes, declared: Format | None, filename: str) -> Format:
    """Return the format of a source that starts with `head`, or say why it is no program."""
    if b"\0" in head and not head.startswith(MLIR_BYTECODE_MAGIC):
        raise program_fault(
            "unknown_format",
            "this is binary data, not UTF-8 text or MLIR bytecode",
            file=filename,
            help="save UTF-16 text as UTF-8; send compressed text with a Content-Encoding header",
        )
    if len(head) < HEAD_BYTES and not _significant(head):
        raise program_fault("empty_source", "the program is empty", file=filename)
    if found := declared or detect_format(head):
        return found
    raise program_fault(
        "unknown_format",
        f"cannot tell the format of text that starts with {_significant(head)[:40]!r}",
        file=filename,
        help="HLO starts with 'HloModule', StableHLO with 'module' or 'func.func', "
        "Relay with '#[version' or 'def @'; "
        "the `format` option names the format outright",
    )


def _significant(head: bytes) -> str:
    return _BLANK.sub("", head.decode("utf-8-sig", "replace"), count=1)
