"""A tensor as the metadata section stores it: a header and the elements, in base64."""

import base64
import binascii
import math
import struct

from tensorkiln.relay.syntax import Constant
from tensorkiln.relay.types import DTYPE_BYTES, TensorType

_MAGIC = 0xDD5E40F096B4A13F
_HEADER = struct.Struct("<QQiiiBBH")
_MAX_RANK = 32
_KINDS = {"int": 0, "uint": 1, "float": 2, "bfloat": 4}
_CODES = {
    dtype: (1, 1) if dtype == "bool" else (_KINDS[dtype.rstrip("0123456789")], 8 * size)
    for dtype, size in DTYPE_BYTES.items()
}
_DTYPES = {code: dtype for dtype, code in _CODES.items()}


def decode(text: str) -> Constant:
    """Raises ValueError. Nothing is allocated on the header's word, only for bytes present."""
    try:
        blob = memoryview(binascii.a2b_base64(text, strict_mode=True))
    except ValueError as error:
        raise ValueError(f"is truncated, or is not base64 ({error})") from None
    try:
        magic, _, _, _, rank, kind, bits, lanes = _HEADER.unpack_from(blob)
        if magic != _MAGIC:
            raise ValueError("does not start with a tensor's magic number")
        if not 0 <= rank <= _MAX_RANK:
            raise ValueError(f"has rank {rank}; the limit is {_MAX_RANK}")
        *shape, length = struct.unpack_from(f"<{rank + 1}q", blob, _HEADER.size)
    except struct.error:
        raise ValueError("is truncated inside its header") from None
    if lanes != 1 or (kind, bits) not in _DTYPES:
        raise ValueError(f"has an unsupported dtype (kind {kind}, {bits} bits, {lanes} lanes)")
    type_ = TensorType(shape, _DTYPES[kind, bits])
    if min(shape, default=0) < 0:
        raise ValueError(f"has a negative size: {type_}")
    data = blob[_HEADER.size + 8 * (rank + 1) :]
    needed = math.prod(shape) * DTYPE_BYTES[type_.dtype]
    if length != needed:
        raise ValueError(f"declares {length} bytes, and {type_} takes {needed}")
    if len(data) != needed:
        fault = "truncated" if len(data) < needed else "oversized"
        raise ValueError(f"is {fault}: it holds {len(data)} bytes, and {type_} takes {needed}")
    return Constant(type_, data)


def encode(constant: Constant) -> str:
    shape = constant.type.shape
    header = _HEADER.pack(_MAGIC, 0, 1, 0, len(shape), *_CODES[constant.type.dtype], 1)
    sizes = struct.pack(f"<{len(shape) + 1}q", *shape, len(constant.data))
    return base64.b64encode(b"".join([header, sizes, constant.data])).decode()
