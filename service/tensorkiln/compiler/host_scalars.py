"""Small integer tensors as `arith` scalars.

Left as tensors, each step of a size's arithmetic would be a kernel, and a read from the device.
"""

import itertools
from functools import partial

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import arith

_BINARY = {
    "stablehlo.add": arith.addi,
    "stablehlo.maximum": arith.maxsi,
    "stablehlo.minimum": arith.minsi,
    "stablehlo.multiply": arith.muli,
    "stablehlo.subtract": arith.subi,
}
_COMPARISONS = {"EQ": "eq", "NE": "ne", "LT": "slt", "LE": "sle", "GT": "sgt", "GE": "sge"}
_MAX_DEPTH = 50


def size_of(tensor: ir.Value, axis: int, type_: ir.Type) -> ir.Value:
    size = ir.Operation.create("tensor.dim", [ir.IndexType.get()], [tensor, _index(axis)])
    return arith.index_cast(type_, size.result)


class HostScalars:
    """Builds at the current insertion point, so one serves only one place."""

    def __init__(self) -> None:
        self._made: dict[ir.Value, list[ir.Value]] = {}

    def of(self, tensor: ir.Value, depth: int = 0) -> list[ir.Value]:
        """A tensor's elements in order: computed again where that is easy, or else read."""
        if tensor not in self._made:
            computed = self._computed(tensor, depth + 1) if depth < _MAX_DEPTH else None
            self._made[tensor] = _read(tensor) if computed is None else computed
        return self._made[tensor]

    def _computed(self, tensor: ir.Value, depth: int) -> list[ir.Value] | None:
        op, element = tensor.owner, tensor.type.element_type
        if isinstance(op, ir.Block):
            return None
        name, of = op.operation.name, partial(self.of, depth=depth)
        if name == "stablehlo.get_dimension_size":
            return [size_of(op.operand, op.dimension.value, element)]
        if not all(_is_sizes(value) for value in op.operands or [tensor]):
            return None
        if name == "stablehlo.constant":
            return [arith.constant(element, int(n)) for n in np.array(op.value).flat]
        if name in ("stablehlo.reshape", "stablehlo.concatenate"):
            return [scalar for operand in op.operands for scalar in of(operand)]
        if name in _BINARY:
            return list(map(_BINARY[name], of(op.lhs), of(op.rhs)))
        if name == "stablehlo.compare":
            direction = str(op.comparison_direction)[-3:-1]
            predicate = getattr(arith.CmpIPredicate, _COMPARISONS[direction])
            return list(map(partial(arith.cmpi, predicate), of(op.lhs), of(op.rhs)))
        if name == "stablehlo.convert" and _is_sizes(tensor):
            return [_resized(scalar, element) for scalar in of(op.operand)]
        return None


def _is_sizes(value: ir.Value) -> bool:
    type_ = value.type
    is_vector = isinstance(type_, ir.RankedTensorType) and type_.has_static_shape and type_.rank < 2
    return is_vector and str(type_.element_type) in ("i32", "i64")


def _resized(scalar: ir.Value, type_: ir.IntegerType) -> ir.Value:
    if scalar.type == type_:
        return scalar
    return (arith.extsi if scalar.type.width < type_.width else arith.trunci)(type_, scalar)


def _index(number: int) -> ir.Value:
    return arith.constant(ir.IndexType.get(), number)


def _read(tensor: ir.Value) -> list[ir.Value]:
    element = tensor.type.element_type
    return [
        ir.Operation.create("tensor.extract", [element], [tensor, *map(_index, place)]).result
        for place in itertools.product(*map(range, tensor.type.shape))
    ]
