"""A ragged dot, which the converter leaves in MHLO, as masks and a plain dot."""

import re
from functools import partial

import jax
from jaxlib.mlir import ir

from tensorkiln.compiler.mlir import operations, position
from tensorkiln.compiler.source import unsupported
from tensorkiln.compiler.tracing import expand
from tensorkiln.compiler.types import DTYPES, is_dynamic


def expand_ragged_dots(module: ir.Module) -> None:
    for op in operations(module, "mhlo.ragged_dot"):
        at = position(op.location)
        if is_dynamic(op.result.type):
            raise unsupported("a ragged-dot needs fixed sizes", at)
        numbers = str(op.attributes["ragged_dot_dimension_numbers"])  # it has no Python binding
        axes = partial(_axes, numbers)
        dimensions = jax.lax.RaggedDotDimensionNumbers(
            tuple(
                (axes(f"lhs_{kind}"), axes(f"rhs_{kind}")) for kind in ("contracting", "batching")
            ),
            axes("lhs_ragged"),
            axes("rhs_group"),
        )
        product = partial(
            jax.lax.ragged_dot_general,
            ragged_dot_dimension_numbers=dimensions,
            preferred_element_type=DTYPES.get(str(op.result.type.element_type)),
        )
        try:
            expand(op, product)
        except (TypeError, ValueError) as error:
            raise unsupported(f"cannot compile this ragged-dot: {error}", at) from None


def _axes(numbers: str, name: str) -> tuple[int, ...]:
    found = re.search(rf"{name}_dimensions = \[([^\]]+)\]", numbers)
    return tuple(map(int, found[1].split(","))) if found else ()
