"""Give every constant its values inline, and refuse one that has none or could never be held."""

import re

import numpy as np
from jaxlib.mlir import ir

from tensorkiln.compiler.mlir import operations, position
from tensorkiln.compiler.program import Program
from tensorkiln.compiler.source import Position, invalid, unsupported
from tensorkiln.compiler.types import byte_size
from tensorkiln.schema.problem import Fault

MAX_CONSTANT_BYTES = 4 << 30
# How MLIR prints a resource's bytes, after four that give their alignment.
_BLOB = re.compile(r': "0x[0-9A-F]{8}([0-9A-F]*)"\s*}\s*}\s*#-}')


def check_constants(program: Program) -> None:
    for op in operations(program.module, "stablehlo.constant", "chlo.constant", "arith.constant"):
        type_, at = op.result.type, position(op.location)
        if isinstance(type_, ir.RankedTensorType) and byte_size(type_) > MAX_CONSTANT_BYTES:
            raise unsupported(
                f"this constant, a {type_}, is too large: {byte_size(type_) >> 30:,} GiB, "
                f"and the limit is {MAX_CONSTANT_BYTES >> 30} GiB",
                at,
                help="pass the value as a parameter",
            )
        if _is_resource(op):
            op.attributes["value"] = _inline_resource(op)


def elided(at: Position | None) -> Fault:
    return invalid(
        "the values of this constant were elided when this text was printed",
        at,
        help="print the module without --mlir-elide-elementsattrs-if-larger, "
        "--mlir-elide-resource-strings-if-larger or large_elements_limit, "
        "or pass the value as a parameter",
    )


def _is_resource(op: ir.OpView) -> bool:
    try:
        if isinstance(value := op.attributes["value"], ir.DenseElementsAttr):
            return False  # a cast that fails prints every value in its message
        ir.DenseResourceElementsAttr(value)
    except (ValueError, TypeError):  # the latter, as the bindings have no class for complex values
        return False
    return True


def _inline_resource(op: ir.OpView) -> ir.Attribute:
    # The bindings cannot read a resource, but they print it after an operation with no parent.
    blob = _BLOB.search(op.operation.clone(False).get_asm())
    type_, at = op.result.type, position(op.location)
    if not blob:
        raise elided(at)
    content = bytes.fromhex(blob[1])
    if len(content) != byte_size(type_):
        raise invalid(f"this resource has {len(content)} bytes, which is not a {type_}", at)
    values = np.frombuffer(content, np.bool_ if str(type_.element_type) == "i1" else np.uint8)
    return ir.DenseElementsAttr.get(values, type=type_.element_type, shape=type_.shape)
