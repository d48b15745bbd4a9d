"""What the small integer tensors that hold sizes are equal to."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo
from numpy.typing import NDArray

from tensorkiln.compiler.expansions.open_sizes import symbolic
from tensorkiln.compiler.expansions.open_sizes.symbolic import Size, compare

_LONGEST = 64
_ELEMENTWISE: dict[str, Callable[..., Size]] = {
    "abs": lambda a: symbolic.maximum(a, -a),
    "add": operator.add,
    "clamp": lambda low, a, high: symbolic.minimum(symbolic.maximum(a, low), high),
    "convert": lambda a: a,
    "divide": symbolic.divide,
    "maximum": symbolic.maximum,
    "minimum": symbolic.minimum,
    "multiply": operator.mul,
    "negate": operator.neg,
    "remainder": lambda a, b: a - symbolic.divide(a, b) * b,
    "select": symbolic.select,
    "sign": lambda a: compare(a, "GT", 0) - compare(a, "LT", 0),
    "subtract": operator.sub,
}
_LOGIC: dict[str, Callable[..., Size]] = {
    "and": symbolic.minimum,
    "convert": lambda a: compare(a, "NE", 0),
    "not": lambda a: 1 - a,
    "or": symbolic.maximum,
    "select": symbolic.select,
    "xor": lambda a, b: compare(a, "NE", b),
}


class Integers:
    """Follows a program's operations in order.

    Arithmetic on the inputs' values is left to the program, where it wraps as it should, and only
    its result is read.
    """

    def __init__(self, size_of: Callable[[ir.Value, int], Size]) -> None:
        self._size_of = size_of
        self._held: dict[ir.Value, NDArray[Any]] = {}
        self._of_sizes_alone: set[ir.Value] = set()

    def of(self, tensor: ir.Value) -> list[Size]:
        """Its elements, in row-major order."""
        return list(self._array(tensor).flat)

    def is_of_sizes(self, tensor: ir.Value) -> bool:
        """Whether it follows from sizes and constants alone, so that the host need read nothing."""
        return tensor in self._of_sizes_alone

    def follow(self, op: ir.OpView) -> None:
        if op.operation.name == "stablehlo.optimization_barrier":
            for operand, result in zip(op.operands, op.results, strict=True):
                if operand in self._held:
                    self._held[result] = self._held[operand]
                if self.is_of_sizes(operand):
                    self._of_sizes_alone.add(result)
            return
        if len(op.results) != 1 or not _holds_sizes(op.results[0]):
            return
        name, result = op.operation.name.removeprefix("stablehlo."), op.results[0]
        is_of_sizes = self._of_sizes_alone.issuperset(op.operands)
        held: Any = None
        if name == "get_dimension_size":
            held, is_of_sizes = self._size_of(op.operand, op.dimension.value), True
        elif name == "constant" and isinstance(op.value, ir.DenseElementsAttr):
            is_truth = result.type.element_type.width == 1
            held = [int(n) for n in (op.value if is_truth else np.array(op.value).flat)]
        elif all(map(_holds_sizes, op.operands)):
            held = self._moved(name, op)
            if held is None and is_of_sizes and (function := _function(name, op)):
                arrays = map(self._array, op.operands)
                held = np.frompyfunc(function, len(op.operands), 1)(*arrays)
                held = np.frompyfunc(lambda n: _within(result, n), 1, 1)(held)
        if held is not None:
            self._held[result] = np.array(held, object).reshape(result.type.shape)
            if is_of_sizes:
                self._of_sizes_alone.add(result)

    def _moved(self, name: str, op: ir.OpView) -> NDArray[Any] | None:
        match name:
            case "reshape":
                return self._array(op.operand)
            case "concatenate":
                return np.concatenate([self._array(x) for x in op.operands], op.dimension.value)
            case "slice":
                ranges = tuple(map(slice, op.start_indices, op.limit_indices, op.strides))
                return np.asarray(self._array(op.operand)[ranges], object)
            case "broadcast_in_dim" if math.prod(op.operand.type.shape) == 1:
                return np.full(op.result.type.shape, self.of(op.operand)[0], object)
        return None

    def _array(self, tensor: ir.Value) -> NDArray[Any]:
        if tensor not in self._held:
            read = [symbolic.extracted(tensor, at) for at in np.ndindex(*tensor.type.shape)]
            self._held[tensor] = np.array(read, object).reshape(tensor.type.shape)
        return self._held[tensor]


def _function(name: str, op: ir.OpView) -> Callable[..., Size] | None:
    if name == "compare":
        direction = stablehlo.ComparisonDirectionAttr(op.comparison_direction).value
        return lambda a, b: compare(a, direction, b)
    return (_LOGIC if op.result.type.element_type.width == 1 else _ELEMENTWISE).get(name)


def _within(result: ir.Value, size: Size) -> Size:
    bits = result.type.element_type.width
    return symbolic.wrapped(size, bits) if isinstance(size, int) and bits > 1 else size


def _holds_sizes(value: ir.Value) -> bool:
    type_ = value.type
    return (
        isinstance(type_, ir.RankedTensorType)
        and type_.has_static_shape
        and math.prod(type_.shape) <= _LONGEST
        and str(type_.element_type) in ("i1", "i32", "i64")
    )
