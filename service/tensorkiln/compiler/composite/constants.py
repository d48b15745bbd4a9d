"""Slicing weights at compile time, so that each device's module holds only its own share."""

from typing import Any

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import arith, func, stablehlo
from numpy.typing import NDArray

from tensorkiln.compiler.composite.graph import producer, short_name
from tensorkiln.compiler.mlir import operations, run_pipeline
from tensorkiln.split.operator import Window

_BITS = {"f32": np.uint32, "f16": np.uint16, "bf16": np.uint16, "i8": np.uint8, "i32": np.uint32}


def constant_window(value: ir.Value, window: Window) -> ir.Value | None:
    """A new constant for part of a value, if the value is a constant, rearranged or not."""
    bits = _bits(value)
    if bits is None:
        return None
    part = np.ascontiguousarray(np.take(bits, window.span, axis=window.dimension))
    element = value.type.element_type
    return stablehlo.constant(ir.DenseElementsAttr.get(part, type=element, shape=list(part.shape)))


def _bits(value: ir.Value) -> NDArray[Any] | None:
    op, unsigned = producer(value), _BITS.get(str(value.type.element_type))
    if op is None or unsigned is None:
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
    is_bfloat16 = str(value.type.element_type) == "bf16"
    return np.asarray(_as_integers(op.value) if is_bfloat16 else op.value).view(unsigned)


def _as_integers(attribute: ir.DenseElementsAttr) -> ir.DenseElementsAttr:
    """Python's buffer protocol has no code for bfloat16, so MLIR folds a bit cast for us."""
    integers = ir.RankedTensorType.get(attribute.type.shape, ir.IntegerType.get_signless(16))
    module = ir.Module.create()
    main = func.FuncOp("main", ([], [integers]), ip=ir.InsertionPoint(module.body))
    with ir.InsertionPoint(main.add_entry_block()):
        func.ReturnOp([arith.bitcast(integers, arith.constant(attribute.type, attribute))])
    run_pipeline(module, "canonicalize")
    [constant] = operations(module, "arith.constant")
    return constant.value
