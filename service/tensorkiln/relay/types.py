"""Relay's types. They are immutable, compare by value, and print as the text spells them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum

DTYPE_BYTES = {
    "bool": 1,
    **{f"{kind}{bits}": bits // 8 for kind in ("int", "uint") for bits in (8, 16, 32, 64)},
    **{f"float{bits}": bits // 8 for bits in (16, 32, 64)},
    "bfloat16": 2,
}
DTYPE_ALIASES = {"int": "int32", "uint": "uint32", "float": "float32", "uint1": "bool"}


class AnyDim(Enum):
    """The size `?`, known only at run time. Arithmetic on it gives `?` again."""

    ANY = "?"

    def __str__(self) -> str:
        return "?"

    def __repr__(self) -> str:
        return "ANY"

    def _absorb(self, other: Dim) -> AnyDim:
        return self

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _absorb
    __floordiv__ = __rfloordiv__ = __add__


class WideSize(int):
    """A size written with `i64`. It makes the indices that `argmax` gives 64 bits wide."""

    def __str__(self) -> str:
        return f"{int(self)}i64"


ANY = AnyDim.ANY
Dim = int | AnyDim


class Type:
    @property
    def parts(self) -> tuple[Type, ...]:
        """The types directly inside this one."""
        return ()

    def with_parts(self, parts: tuple[Type, ...]) -> Type:
        return self

    def walk(self) -> Iterator[Type]:
        yield self
        for part in self.parts:
            yield from part.walk()


@dataclass(frozen=True, init=False)
class TensorType(Type):
    shape: tuple[Dim, ...]
    dtype: str

    def __init__(self, shape: Iterable[Dim | None], dtype: str = "float32") -> None:
        object.__setattr__(self, "shape", tuple(ANY if size is None else size for size in shape))
        object.__setattr__(self, "dtype", dtype)

    @property
    def rank(self) -> int:
        return len(self.shape)

    def __str__(self) -> str:
        return f"Tensor[({_listed(self.shape)}), {self.dtype}]" if self.shape else self.dtype


@dataclass(frozen=True, init=False)
class TupleType(Type):
    fields: tuple[Type, ...]

    def __init__(self, fields: Iterable[Type]) -> None:
        object.__setattr__(self, "fields", tuple(fields))

    @property
    def parts(self) -> tuple[Type, ...]:
        return self.fields

    def with_parts(self, parts: tuple[Type, ...]) -> Type:
        return TupleType(parts)

    def __str__(self) -> str:
        return f"({_listed(self.fields)}{',' if len(self.fields) == 1 else ''})"


@dataclass(frozen=True)
class TypeVar(Type):
    """A generic's parameter, as the `A` of `def @id[A]`."""

    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class FuncType(Type):
    params: tuple[Type, ...]
    result: Type
    type_params: tuple[TypeVar, ...] = ()

    @property
    def parts(self) -> tuple[Type, ...]:
        return (*self.params, self.result)

    def with_parts(self, parts: tuple[Type, ...]) -> Type:
        return FuncType(parts[:-1], parts[-1], self.type_params)

    def __str__(self) -> str:
        return f"fn {bracketed(self.type_params)}({_listed(self.params)}) -> {self.result}"


@dataclass(frozen=True)
class DataType(Type):
    """A use of a `type` definition, as `List[int32]`."""

    name: str
    arguments: tuple[Type, ...] = ()

    @property
    def parts(self) -> tuple[Type, ...]:
        return self.arguments

    def with_parts(self, parts: tuple[Type, ...]) -> Type:
        return DataType(self.name, parts)

    def __str__(self) -> str:
        return f"{self.name}[{_listed(self.arguments)}]"


@dataclass(frozen=True)
class RefType(Type):
    value: Type

    @property
    def parts(self) -> tuple[Type, ...]:
        return (self.value,)

    def with_parts(self, parts: tuple[Type, ...]) -> Type:
        return RefType(parts[0])

    def __str__(self) -> str:
        return f"ref({self.value})"


@dataclass(frozen=True)
class IncompleteType(Type):
    """`_`: left to inference."""

    def __str__(self) -> str:
        return "_"


def bracketed(type_params: tuple[TypeVar, ...]) -> str:
    return f"[{_listed(type_params)}]" if type_params else ""


def _listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))
