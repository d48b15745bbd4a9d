"""Programs with open sizes: JAX's rules, exported with symbolic shapes and run at several sizes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from fuzz.building import Compiler, read
from fuzz.case import save_values
from fuzz.draw import Draw, Unfit, require
from fuzz.reference import NoReference, Reference
from fuzz.report import REFERENCE, Outcome
from fuzz.rules.jax.calls import Call
from fuzz.rules.jax.control import chain
from fuzz.trial import Run, try_runs
from fuzz.values import Array
from tensorkiln.compiler import mlir
from tensorkiln.compiler.passes.shared import shared_passes
from tensorkiln.compiler.verify.evaluator import Evaluator
from tensorkiln.schema.problem import Fault

_LARGEST_OPEN = 128
# JAX has no one error for a function that needs to know a size.
_NEEDS_A_SIZE = (
    jax.errors.InconclusiveDimensionOperation,
    TypeError,
    ValueError,
    IndexError,
    NotImplementedError,
)
# What two branches both start from. None has a larger bound than its operand.
_SHARED: list[Callable[[Any], Any]] = [
    jnp.asarray,
    jnp.flip,
    jnp.zeros_like,
    lambda a: (jnp.arange(a.size) % 2).astype(a.dtype).reshape(a.shape),
]


@dataclass(frozen=True)
class OpenCase:
    text: str
    runs: list[Run]
    """At the sizes that were drawn, with each open size 1, and at sizes between."""


class OpenRunner:
    """Each program is compiled alone, and saved as it is if it fails."""

    def __init__(self, compilers: Sequence[Compiler], folder: Path, focus: Sequence[str]) -> None:
        self._compilers, self._folder, self._reference = compilers, folder, Reference()
        self._focus = focus

    def run(self, seeds: Sequence[int]) -> Iterator[Outcome]:
        for seed in seeds:
            try:
                case = self._reference.computed(partial(open_case, focus=self._focus), seed)
            except NoReference as error:
                yield Outcome(REFERENCE, str(seed), "crashed", str(error)[:200])
                continue
            ends, has_f64 = [*case.runs[0].inputs, *case.runs[0].expected], "f64>" in case.text
            for compiler in (each for each in self._compilers if each.takes(ends, has_f64)):
                if (failure := try_runs(compiler, case.text, case.runs)) is None:
                    yield Outcome(
                        compiler.tag, str(seed), "right" if compiler.runs_here else "compiled"
                    )
                    continue
                self._folder.mkdir(parents=True, exist_ok=True)
                stem = self._folder / f"{failure.verdict}_{seed}_open"
                stem.with_suffix(".mlir").write_text(case.text, "utf-8")
                for number, run in enumerate(case.runs):
                    save_values(stem.with_suffix(f".{number}.npz"), run.inputs, run.expected)
                print(f"{stem}.mlir: {failure.detail}", flush=True)
                yield Outcome(compiler.tag, str(seed), failure.verdict, failure.symptom)

    def close(self) -> None:
        self._reference.close()


def open_case(seed: int, focus: Sequence[str]) -> OpenCase:
    """No size is larger than it was drawn, so the rules' bounds hold and every result is exact."""
    d = Draw(seed, focus)
    with jax.enable_x64(d.is_wide):
        while True:
            with suppress(Unfit):
                text, arrays, opened = _opened(d, *_drawn(d))
                break
    runs = []
    for sizes in ({}, dict.fromkeys(opened, 1), {n: d.randint(1, n) for n in opened}):
        inputs = [
            np.array(a[tuple(slice(sizes.get(n)) for n in a.shape)], order="C") for a in arrays
        ]
        shapes = {str(i): list(array.shape) for i, array in enumerate(inputs)}
        try:
            with mlir.session():
                runs.append(Run(inputs, Evaluator(read(text, shared_passes(shapes))).run(inputs)))
        except Fault as fault:
            # JAX lets a program be exported that is invalid at some sizes.
            if not sizes or fault.problem.code != "invalid_program":
                raise
    return OpenCase(text, runs)


def _drawn(d: Draw) -> tuple[Callable[..., Any], list[Array]]:
    """A function of up to four rules, in a row or in two branches, and its arguments."""
    d.inputs.clear()
    d.values.clear()
    x = d.fresh(d.shape(), d.dtype(), constant=0)
    first, result = chain(d, x)
    shared = d.choice(_SHARED) if d.chance(0.4) else None
    is_longer = shared is not None or d.chance(0.5)
    second = chain(d, x if shared else result)[0] if is_longer else Call(lambda a: a, result.bound)
    operands, count = [x, *first.extras, *second.extras], len(first.extras)
    # Others are parts of values, and are drawn anew, or constants, which may be indices.
    require(all(each in d.inputs or each.kind == "f" for each in operands))
    for i, each in enumerate(operands):
        if each not in d.inputs:
            limit = int(each.bound)
            array = d.arrays.integers(-limit, limit + 1, each.shape).astype(each.dtype)
            operands[i] = d.given(array, constant=0)

    def function(a: Any, *rest: Any) -> Any:
        b = first.function(a := shared(a) if shared else a, *rest[:count])
        return (
            (b, second.function(a, *rest[count:])) if shared else second.function(b, *rest[count:])
        )

    return function, [d.inputs[each] for each in operands]


def _opened(
    d: Draw, function: Callable[..., Any], arrays: list[Array]
) -> tuple[str, list[Array], list[int]]:
    """Open all axes of one size together, for each size that JAX can do without."""
    sizes = sorted({n for array in arrays for n in array.shape if 1 < n <= _LARGEST_OPEN})
    candidates = d.subset(sizes, 0, 3)
    # Indices that differ may name one place on a shorter axis, and then two writes would race.
    if "scatter[" in str(jax.make_jaxpr(function)(*arrays)):
        candidates = candidates if all(a.dtype.kind != "i" for a in arrays[1:]) else []
    if not candidates or d.chance(0.3):
        batch, axis = (
            d.choice([n for n in range(2, 40) if n not in sizes][:8]),
            d.randint(0, arrays[0].ndim),
        )
        shifted = [np.roll(arrays[0], i) for i in range(batch)]
        function = jax.vmap(function, [axis, *[None] * len(arrays[1:])])
        arrays, candidates = [np.stack(shifted, axis), *arrays[1:]], [batch, *candidates]
    text = ""
    opened: list[int] = []
    for size in candidates:
        with suppress(*_NEEDS_A_SIZE):
            text = _exported(function, arrays, [*opened, size])
            opened.append(size)
    require(opened)
    return text, arrays, opened


def _exported(function: Callable[..., Any], arrays: list[Array], opened: list[int]) -> str:
    symbols = dict(
        zip(opened, jax.export.symbolic_shape(", ".join(f"n{n}" for n in opened)), strict=True)
    )
    described = [
        jax.ShapeDtypeStruct([symbols.get(n, n) for n in a.shape], a.dtype) for a in arrays
    ]
    return str(jax.export.export(jax.jit(function, keep_unused=True))(*described).mlir_module())
