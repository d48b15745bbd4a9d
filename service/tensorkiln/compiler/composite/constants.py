"""Slicing weights at compile time, so that each device's module holds only its own share."""

from typing import Any

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo
from numpy.typing import NDArray

from tensorkiln.compiler.composite.graph import producer, short_name
from tensorkiln.compiler.mlir import bits_of
from tensorkiln.split.operator import Window

_SLICED = ("f32", "f16", "bf16", "i8", "i32")


def constant_window(value: ir.Value, window: Window) -> ir.Value | None:
    """A new constant for part of a value, if the value is a constant, rearranged or not."""
    bits = _bits(value)
    if bits is None:
        return None
    part = np.ascontiguousarray(np.take(bits, window.span, axis=window.dimension))
    element = value.type.element_type
    return stablehlo.constant(ir.DenseElementsAttr.get(part, type=element, shape=list(part.shape)))


def _bits(value: ir.Value) -> NDArray[Any] | None:
    op = producer(value)
    if op is None or str(value.type.element_type) not in _SLICED:
        return None
    name = short_name(op)
    if name in ("reshape", "transpose"):
        if (bits := _bits(op.operands[0])) is None:
            return None
        return (
            bits.reshape(value.type.shape) if name == "reshape" else bits.transpose(*op.permutation)
        )
    if name == "reverse":
        bits = _bits(op.operands[0])
        return None if bits is None else np.flip(bits, tuple(op.dimensions))
    if name != "constant" or not isinstance(op.value, ir.DenseElementsAttr):
        return None
    return bits_of(op.value)
