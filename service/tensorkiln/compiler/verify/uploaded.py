"""The caller's inputs, from a `.npz`. Nothing is unpickled, or allocated before it is checked."""

import math
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from numpy.lib import format as npy

from tensorkiln.errors import ArgumentError
from tensorkiln.runtime.values import Array, as_tensor, fits, from_stored
from tensorkiln.schema.problem import Fault, fault
from tensorkiln.schema.signature import Tensor

MAX_BYTES = 1 << 30


def read_inputs(path: Path, tensors: Sequence[Tensor]) -> list[Array]:
    """Arrays that no input is named after are ignored."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = [_member(archive, index, tensor) for index, tensor in enumerate(tensors)]
            total = 0
            for member, tensor in zip(members, tensors, strict=True):
                with archive.open(member) as file:
                    total += _declared_bytes(file, member, tensor)
            if total > MAX_BYTES:
                raise _refusal(f"they hold {total:,} bytes, and the limit is {MAX_BYTES:,}")
            return [_read(archive, *each) for each in zip(members, tensors, strict=True)]
    except ArgumentError as error:
        raise _refusal(str(error)) from None
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, OSError, RuntimeError) as error:
        raise _refusal(f"not a .npz file as numpy.savez writes one: {error}") from None


def _member(archive: zipfile.ZipFile, index: int, tensor: Tensor) -> str:
    names = [name for name in (tensor.name, f"in{index}", f"arr_{index}") if name]
    for name in names:
        if f"{name}.npy" in archive.NameToInfo:
            return f"{name}.npy"
    held = ", ".join(name.removesuffix(".npy")[:60] for name in archive.namelist()[:20])
    raise _refusal(f"no array is named {' or '.join(names)}; the file has {held or 'none'}")


def _declared_bytes(file: IO[bytes], member: str, tensor: Tensor) -> int:
    is_first_version = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject or not fits(tensor, shape) or min(shape, default=0) < 0:
        actual = Tensor(dtype=dtype.name, shape=list(shape))
        raise _refusal(f"{member.removesuffix('.npy')} must be {tensor}, not {actual}")
    return math.prod(shape) * dtype.itemsize


def _read(archive: zipfile.ZipFile, member: str, tensor: Tensor) -> Array:
    name = member.removesuffix(".npy")
    with archive.open(member) as file:
        array: Array = npy.read_array(file, allow_pickle=False)
    return as_tensor(tensor, from_stored(tensor, array, name), name)


def _refusal(detail: str) -> Fault:
    return fault("invalid_request", f"inputs: {detail}")
