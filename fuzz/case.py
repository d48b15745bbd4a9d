"""A program with the right values, and its files."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fuzz.building import read
from fuzz.program import Program, merged
from fuzz.values import Array, Value
from tensorkiln.compiler import mlir
from tensorkiln.compiler.passes.inline import drop_unused_functions, inline


@dataclass(frozen=True)
class Case:
    program: Program
    right: dict[Value, Array]
    """For every step's results, so that a smaller program needs no new evaluation."""

    @property
    def inputs(self) -> list[Array]:
        return list(self.program.inputs.values())

    @property
    def expected(self) -> list[Array]:
        return [self.right[output] for output in self.program.outputs]

    @property
    def has_f64(self) -> bool:
        values = [*self.program.inputs, *self.right]
        return any(value.dtype in ("float64", "complex128") for value in values)

    def save(self, stem: Path) -> None:
        """As a `.mlir`, and a `.npz` of `in0`..., `out0`... and a JSON `spec` of their types."""
        with mlir.session():
            module = read(self.program.text, [inline, drop_unused_functions]).module
            stem.with_suffix(".mlir").write_text(mlir.canonical_text(module), "utf-8")
        save_values(stem.with_suffix(".npz"), self.inputs, self.expected)


def save_values(path: Path, inputs: Sequence[Array], expected: Sequence[Array]) -> None:
    spec = {
        "inputs": [_described(array) for array in inputs],
        "outputs": [_described(array) | {"tolerance": 0} for array in expected],
    }
    arrays: dict[str, Any] = {f"in{i}": _storable(a) for i, a in enumerate(inputs)}
    arrays |= {f"out{i}": _storable(a) for i, a in enumerate(expected)}
    np.savez_compressed(path, spec=json.dumps(spec), **arrays)


def batch_of(cases: Sequence[Case]) -> Case:
    right = {value: array for case in cases for value, array in case.right.items()}
    return Case(merged([case.program for case in cases]), right)


def difference(got: Array, want: Array) -> str | None:
    if (got.shape, got.dtype) != (want.shape, want.dtype):
        return f"{got.dtype}{list(got.shape)}, expected {want.dtype}{list(want.shape)}"
    places = np.argwhere((got != want) & ~(np.isnan(got) & np.isnan(want)))
    if not len(places):
        return None
    first = tuple(places[0].tolist())
    return f"{len(places)} of {got.size} differ; at {first}, {got[first]} for {want[first]}"


def _described(array: Array) -> dict[str, Any]:
    return {"shape": list(array.shape), "dtype": array.dtype.name}


def _storable(array: Array) -> Array:
    return array.astype("float32") if array.dtype.name == "bfloat16" else array
