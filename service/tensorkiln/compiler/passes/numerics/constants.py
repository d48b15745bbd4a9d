"""Reading and converting constants while compiling."""

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import func, stablehlo


def constant_of(value: ir.Value) -> ir.Attribute | None:
    if isinstance(value, ir.OpResult) and value.owner.operation.name == "stablehlo.constant":
        return value.owner.attributes["value"]
    return None


def converted(values: ir.Attribute, type_: ir.Type) -> ir.Attribute:
    """Through StableHLO's interpreter, because MLIR's bindings read only the usual types.

    Neither type may be complex: the bindings abort on such an attribute.
    """
    scratch = ir.Module.create()
    with ir.InsertionPoint(scratch.body):
        function = func.FuncOp("main", ([], [type_]))
        with ir.InsertionPoint(function.add_entry_block()):
            func.return_([stablehlo.convert(type_, stablehlo.constant(values))])
    return stablehlo.eval_module(scratch, [])[0]


def splat_of(value: ir.Value) -> float | None:
    """The one number that a float tensor is known to hold throughout."""
    if not isinstance(value, ir.OpResult):
        return None
    op = value.owner.operation
    if (held := constant_of(value)) is not None:
        is_splat = isinstance(held, ir.DenseFPElementsAttr) and held.is_splat
        return float(held.get_splat_value().value) if is_splat else None
    if op.name.endswith(("broadcast_in_dim", ".broadcast", ".reshape")):
        return splat_of(op.operands[0])
    if op.name == "stablehlo.convert" and (number := splat_of(op.operands[0])) is not None:
        is_exact_in_every_type = abs(number) <= 16 and (number * 4).is_integer()
        return number if is_exact_in_every_type else None
    return None


def parts_of(constant: ir.OpView) -> list[ir.Attribute]:
    """A complex constant's real and imaginary values; none if it is empty or held as a resource.

    They are read from its text, because MLIR's bindings cannot hold a complex attribute.
    """
    text = constant.operation.get_asm(use_local_scope=True, assume_verified=True)
    _, found, rest = text.rpartition("dense<")
    if not found or not (literal := rest.partition(">")[0]):
        return []
    shape, part = constant.result.type.shape, constant.result.type.element_type.element_type
    is_splat = literal.startswith("(")
    paired = ir.RankedTensorType.get([2] if is_splat else [*shape, 2], part)
    bracketed = literal.replace("(", "[").replace(")", "]")
    values = np.asarray(ir.Attribute.parse(f"dense<{bracketed}> : {paired}"))
    return [ir.DenseElementsAttr.get(values[..., i : i + 1].copy(), shape=shape) for i in (0, 1)]
