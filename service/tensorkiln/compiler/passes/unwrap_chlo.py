"""Recover the CHLO operations that exporters wrap in custom calls and composites.

Portable artifacts cannot hold CHLO. Unwrapped, a program is the same in every encoding.
"""

from collections.abc import Mapping

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import chlo, stablehlo

from tensorkiln.compiler.mlir import before, entries, operations, position, replace
from tensorkiln.compiler.program import Program
from tensorkiln.compiler.source import invalid
from tensorkiln.compiler.types import is_dynamic

_UNARY = {"acos", "acosh", "asin", "asinh", "atanh", "cosh", "erf", "sinh", "tan"}


def unwrap_chlo(program: Program) -> None:
    for op in operations(program.module, "stablehlo.composite", "stablehlo.custom_call"):
        if op.operation.name == "stablehlo.composite":
            # With dynamic sizes, the exporter's decomposition is the one that back ends can take.
            if not any(is_dynamic(operand.type) for operand in op.operands):
                as_chlo(op, op.attributes["name"].value, entries(op, "composite_attributes"))
        elif (target := op.call_target_name.value) == "TopK" and len(op.operands) == 1:
            _unwrap_xla_top_k(op)
        else:
            as_chlo(op, target, entries(op, "mhlo.attributes"))


def as_chlo(op: ir.OpView, name: str, attributes: Mapping[str, ir.Attribute]) -> None:
    """Replace `op` if `name` is one of the operations that MHLO and CHLO share."""
    dialect, _, function = name.partition(".")
    if dialect not in ("mhlo", "chlo") or len(op.operands) != 1:
        return
    with before(op):
        if function in _UNARY:
            _replace_checked(op, name, [getattr(chlo, function)(op.operands[0])])
        elif function in ("topk", "top_k") and isinstance(attributes.get("k"), ir.IntegerAttr):
            largest = "largest" not in attributes or bool(attributes["largest"])
            _replace_checked(op, name, _top_k(op.operands[0], attributes["k"].value, largest))


def _unwrap_xla_top_k(op: ir.OpView) -> None:
    """XLA's optimiser writes this call, with `k` in its result's shape alone."""
    first = op.results[0].type if op.results else None
    is_tuple = isinstance(first, ir.TupleType) and first.num_types > 0
    values = first.get_type(0) if first and is_tuple else first
    if not isinstance(values, ir.RankedTensorType) or not values.rank:
        raise invalid("TopK must give its values and their indices", position(op.location))
    with before(op):
        results = _top_k(op.operands[0], values.shape[-1], largest=True)
        _replace_checked(op, "TopK", [stablehlo.tuple(results)] if is_tuple else results)


def _top_k(operand: ir.Value, k: int, largest: bool) -> list[ir.Value]:
    if largest:
        return list(chlo.top_k(operand, k))
    # Each reverses the total order exactly, and is its own inverse.
    is_integer = isinstance(operand.type.element_type, ir.IntegerType)
    mirror = stablehlo.not_ if is_integer else stablehlo.negate
    values, indices = chlo.top_k(mirror(operand), k)
    return [mirror(values), indices]


def _replace_checked(op: ir.OpView, name: str, values: list[ir.Value]) -> None:
    if [value.type for value in values] != [result.type for result in op.results]:
        types = ", ".join(str(value.type) for value in values)
        raise invalid(f"{name} of {op.operands[0].type} gives {types}", position(op.location))
    replace(op, values)
