"""Uploaded weights: an .npz or a .safetensors. Every header is checked before any data is read."""

import json
import math
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from tensorkiln.compiler.frontends.relay.values import Array
from tensorkiln.compiler.source import invalid
from tensorkiln.relay.types import DTYPE_BYTES, TensorType

_MAX_HEADER_BYTES = 100 << 20
_SAFETENSORS_DTYPES = {
    "BOOL": "bool",
    "BF16": "bfloat16",
    **{
        f"{kind[0].upper()}{bits}": f"{kind}{bits}"
        for kind in ("int", "uint", "float")
        for bits in (8, 16, 32, 64)
    },
}


class Weights:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._offsets: dict[str, int] = {}
        self.types: dict[str, TensorType] = {}
        with _reading(), path.open("rb") as file:
            self._is_npz = file.read(4) in (b"PK\x03\x04", b"PK\x05\x06")
            self._index_npz() if self._is_npz else self._index_safetensors(file)
            for name, type_ in self.types.items():
                if type_.dtype not in DTYPE_BYTES:
                    raise ValueError(f"{name!r} has the unsupported dtype {type_.dtype}")

    def read(self, name: str) -> Array:
        type_ = self.types[name]
        with _reading():
            if self._is_npz:
                with zipfile.ZipFile(self._path) as archive, archive.open(f"{name}.npy") as member:
                    array = npy.read_array(member, allow_pickle=False)
                array = array.view(type_.dtype) if array.dtype.kind == "V" else array
                return np.asarray(array, type_.dtype, order="C")
            shape = [size for size in type_.shape if isinstance(size, int)]
            flat = np.fromfile(
                self._path, type_.dtype, math.prod(shape), offset=self._offsets[name]
            )
            return flat.reshape(shape)

    def _index_npz(self) -> None:
        with zipfile.ZipFile(self._path) as archive:
            for entry in archive.infolist():
                if not entry.filename.endswith(".npy"):
                    raise ValueError(f"it holds {entry.filename!r}, which is not an array")
                with archive.open(entry) as member:
                    is_first = npy.read_magic(member) == (1, 0)
                    read = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
                    shape, _, dtype = read(member)
                    # numpy saves bfloat16 as two anonymous bytes.
                    type_ = TensorType(shape, "bfloat16" if dtype == "V2" else dtype.name)
                    self._add(
                        entry.filename.removesuffix(".npy"), type_, entry.file_size - member.tell()
                    )

    def _index_safetensors(self, file: IO[bytes]) -> None:
        file.seek(0)
        length, size = int.from_bytes(file.read(8), "little"), self._path.stat().st_size
        if length > min(_MAX_HEADER_BYTES, size - 8):
            raise ValueError("it is in neither format, or is truncated")
        for name, entry in json.loads(file.read(length)).items():
            if name != "__metadata__":
                begin, end = (8 + length + offset for offset in entry["data_offsets"])
                dtype = _SAFETENSORS_DTYPES.get(entry["dtype"], entry["dtype"])
                self._add(name, TensorType(entry["shape"], dtype), min(end, size) - begin)
                if begin < 8 + length:
                    raise ValueError(f"{name!r} starts inside the header")
                self._offsets[name] = begin

    def _add(self, name: str, type_: TensorType, stored: int) -> None:
        shape = [size for size in type_.shape if isinstance(size, int) and size >= 0]
        needed = math.prod(shape) * DTYPE_BYTES.get(type_.dtype, 0)
        if len(shape) != type_.rank or (type_.dtype in DTYPE_BYTES and stored != needed):
            raise ValueError(
                f"{name!r} is {type_}, which takes {needed} bytes, and it has {stored}"
            )
        self.types[name] = type_


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except (
        ValueError,
        KeyError,
        TypeError,
        AttributeError,
        EOFError,
        RuntimeError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise invalid(
            f"cannot read the weights: {error}",
            help="send an .npz or a .safetensors of plain arrays",
        ) from None
