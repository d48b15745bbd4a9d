"""Numbers in the text, to and from rank-0 constants."""

import math
import re
import struct

from tensorkiln.relay.errors import ParseError, Span
from tensorkiln.relay.scanner import Scanner
from tensorkiln.relay.syntax import Constant
from tensorkiln.relay.types import TensorType

_NUMBER = re.compile(
    r"(?P<signs>-*+)(?P<digits>\d+(?:\.\d*)?(?:[eE][+-]?\d+)?|(?:inf|nan)(?=f(?:16|32|64)?\b))"
    r"(?P<suffix>\w*)",
    re.ASCII,
)
_SUFFIXES = {
    "int16": "i16",
    "int32": "",
    "int64": "i64",
    "float16": "f16",
    "float32": "f",
    "float64": "f64",
}
_DTYPES = {suffix: dtype for dtype, suffix in _SUFFIXES.items()} | {
    "i": "int32",
    "i32": "int32",
    "f32": "float32",
}
_FORMATS = dict(zip([*_SUFFIXES, "bool"], ["<h", "<i", "<q", "<e", "<f", "<d", "<?"], strict=True))
_MAX_DIGITS = 400


def read_number(scanner: Scanner) -> tuple[int | float, str] | None:
    """The value and the dtype of the literal that comes next, if one does."""
    if not (found := scanner.peek(_NUMBER)):
        for flag in (True, False):
            if scanner.keyword(str(flag)):
                return flag, "bool"
        return None
    digits, suffix = found["digits"], found["suffix"]
    dtype = _DTYPES.get(suffix)
    if dtype is None or len(digits) > _MAX_DIGITS:
        raise ParseError(
            f"{found[0][:40]!r} is not a number",
            scanner.span,
            help="the suffixes are i16, i32, i64, f16, f and f64",
        )
    if dtype.startswith("int") and not digits.isdecimal():
        raise ParseError(
            f"the float {found[0]} needs its suffix", scanner.span, help=f"write {digits}f"
        )
    value = int(digits) if dtype.startswith("int") else float(digits)
    if math.isinf(float(digits)) and digits != "inf":
        raise ParseError(f"{found[0][:40]} does not fit {dtype}", scanner.span)
    value = -value if len(found["signs"]) % 2 else value
    scanner.move_to(found.end())
    return value, "int64" if not suffix and not -(2**31) <= value < 2**31 else dtype


def scalar(value: int | float, dtype: str, span: Span | None = None) -> Constant:
    try:
        return Constant(TensorType((), dtype), struct.pack(_FORMATS[dtype], value), span=span)
    except (struct.error, OverflowError):
        raise ParseError(f"{value} does not fit {dtype}", span) from None


def literal_text(constant: Constant) -> str | None:
    """The shortest literal that reads back as the same bits, if there is one."""
    dtype = constant.type.dtype
    if constant.type.shape or dtype not in _FORMATS:
        return None
    [value] = struct.unpack(_FORMATS[dtype], constant.data)
    if isinstance(value, int):
        return f"{value}{_SUFFIXES.get(dtype, '')}"
    for precision in range(6, 18):
        text = f"{value:.{precision}g}"
        if text != "nan" and struct.pack(_FORMATS[dtype], float(text)) == constant.data:
            return text + _SUFFIXES[dtype]
    return None
