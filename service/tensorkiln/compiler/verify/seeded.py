"""Inputs drawn from a fixed seed, in several styles: no one style suits every program."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from tensorkiln.compiler.mlir import operations
from tensorkiln.compiler.program import Program
from tensorkiln.compiler.verify.comparison import finite_share
from tensorkiln.runtime.values import Array
from tensorkiln.schema.signature import Tensor

Shape = tuple[int, ...]
Style = Callable[[np.random.Generator, Shape], Array]
_TAKE_COUNTS = ("divide", "remainder", "power", "shift_left", "while")


def _weights(random: np.random.Generator, shape: Shape) -> Array:
    """Scaled so that a chain of matrix products neither overflows nor fades."""
    scale: float = max(1, math.prod(shape)) ** 0.25 if shape[1:] else 1
    return random.standard_normal(shape) / scale


def _with_variances(random: np.random.Generator, shape: Shape) -> Array:
    """A normalisation takes the root of a vector, and a deep network needs smaller weights."""
    if sum(size > 1 for size in shape) <= 1:
        return random.uniform(0.5, 1, shape)
    summed = math.prod(shape) / max(1, shape[0], shape[-1])  # the outputs are at one end
    return random.standard_normal(shape) / math.sqrt(max(1, summed))


def _fractions(random: np.random.Generator, shape: Shape) -> Array:
    """For logarithms, roots and arcsines. Square matrices are positive definite."""
    values = random.uniform(0.1, 0.9, shape)
    if len(shape) > 1 and shape[-1] == shape[-2]:
        symmetric: Array = (values + values.swapaxes(-1, -2)) / (8 * max(1, shape[-1]))
        return symmetric + np.eye(shape[-1]) / 2
    return values


def _above_one(random: np.random.Generator, shape: Shape) -> Array:
    return random.uniform(1.1, 2, shape)


def best_draw(
    program: Program, run: Callable[[Sequence[Array]], list[Array]]
) -> tuple[list[Array], list[Array]]:
    """The draw with the fewest NaNs and infinities in its outputs, and those outputs."""
    counts = operations(program.module, *(f"stablehlo.{name}" for name in _TAKE_COUNTS))
    best: tuple[list[Array], list[Array]] | None = None
    for inputs in draws(program.signature.flat_inputs, bool(counts)):
        outputs = run(inputs)
        if best is None or finite_share(outputs) > finite_share(best[1]):
            best = inputs, outputs
        if finite_share(outputs) == 1:
            break
    assert best
    return best


def draws(tensors: Sequence[Tensor], counts: bool) -> Iterator[list[Array]]:
    """With `counts`, integers are small and positive: fit to bound a loop, shift or divide."""
    for style in (_weights, _with_variances, _fractions, _above_one):
        random = np.random.default_rng(0)
        yield [_draw(random, tensor, style, counts) for tensor in tensors]


def _draw(random: np.random.Generator, tensor: Tensor, style: Style, counts: bool) -> Array:
    shape, dtype = tuple(size or 0 for size in tensor.shape), np.dtype(tensor.dtype)
    values: Array
    if dtype.kind == "b":
        values = random.integers(0, 2, shape)
    elif dtype.kind in "iu":
        low, high = (1, 8) if counts else (0 if dtype.kind == "u" else -3, 24)
        values = random.integers(low, high, shape)
    elif dtype.kind == "c":
        values = style(random, shape) + 0.25j * style(random, shape)
    else:
        values = style(random, shape)
    return np.asarray(values).astype(dtype)
