"""Between StableHLO's convolutions and products and the plain descriptions that rules read."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from tensorkiln.compiler.composite.graph import short_name
from tensorkiln.split.operator import Operator, RuleKey


def describe(op: ir.OpView) -> Operator | None:
    """None for an operation that is not worth dividing on its own account."""
    name = short_name(op)
    if name not in _READERS:
        return None
    shapes = [list(operand.type.shape) for operand in op.operands]
    attributes, products_summed, is_depthwise = _READERS[name](op, shapes)
    result = list(op.result.type.shape)
    key = RuleKey(name, str(op.operands[0].type.element_type), is_depthwise)
    return Operator(key, shapes, result, attributes, math.prod(result) * products_summed)


def copy_with(
    op: ir.OpView, operands: Sequence[ir.Value], result: ir.Type, changes: Mapping[str, Any]
) -> ir.Value:
    """The same operation, at the current insertion point, on other operands."""
    copy = op.operation.clone()
    for index, operand in enumerate(operands):
        copy.operands[index] = operand
    copy.results[0].set_type(result)
    for name, value in changes.items():
        copy.attributes[name] = (
            ir.IntegerAttr.get(ir.IntegerType.get_signless(64), value)
            if isinstance(value, int)
            else ir.DenseElementsAttr.get(np.array(value, np.int64))
        )
    return copy.results[0]


def _fields(numbers: Any) -> dict[str, Any]:
    names = (name for name in dir(numbers) if name.endswith(("_dimension", "_dimensions")))
    return {name: getattr(numbers, name) for name in names}


def _convolution(op: ir.OpView, shapes: list[list[int]]) -> tuple[dict[str, Any], int, bool]:
    fields = _fields(stablehlo.ConvDimensionNumbers(op.dimension_numbers))
    rank = len(fields["input_spatial_dimensions"])
    for name in ("window_strides", "lhs_dilation", "rhs_dilation"):
        fields[name] = list(op.attributes[name]) if name in op.attributes else [1] * rank
    padding = list(op.padding) if op.padding is not None else [0] * (2 * rank)
    fields["padding"] = [padding[2 * d : 2 * d + 2] for d in range(rank)]
    fields["batch_group_count"] = op.batch_group_count.value
    fields["feature_group_count"] = groups = op.feature_group_count.value
    outputs = shapes[1][fields["kernel_output_feature_dimension"]]
    is_depthwise = groups > 1 and groups == shapes[0][fields["input_feature_dimension"]]
    return fields, math.prod(shapes[1]) // max(1, outputs), is_depthwise


def _dot(op: ir.OpView, shapes: list[list[int]]) -> tuple[dict[str, Any], int, bool]:
    fields = _fields(stablehlo.DotDimensionNumbers(op.dot_dimension_numbers))
    return fields, math.prod(shapes[0][d] for d in fields["lhs_contracting_dimensions"]), False


_READERS = {"convolution": _convolution, "dot_general": _dot}
