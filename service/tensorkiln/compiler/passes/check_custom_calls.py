"""Refuse custom calls outside a back end's allowlist: each names native code to be run."""

from collections.abc import Collection

from jaxlib import lapack

from tensorkiln.compiler.mlir import operations, position
from tensorkiln.compiler.program import Program
from tensorkiln.compiler.shapes import SHAPES_HELP
from tensorkiln.compiler.source import unsupported
from tensorkiln.compiler.types import is_dynamic

# LAPACK, and the decompositions that XLA expands itself.
XLA_CALLS = frozenset(
    {
        *(name for name, _, _ in lapack.registrations()["cpu"]),
        "Eigh",
        "ProductOfElementaryHouseholderReflectors",
        "Qr",
    }
)
SHAPE_ASSERTION = "shape_assertion"


def check_custom_calls(program: Program, allowed: Collection[str]) -> None:
    for op in operations(program.module, "stablehlo.custom_call"):
        target, at = op.call_target_name.value, position(op.location)
        if target in allowed or target == SHAPE_ASSERTION:
            continue
        if target in XLA_CALLS:
            raise unsupported(
                f"the custom call {target!r} runs only on the XLA back end",
                at,
                help="compile for an XLA target, such as xla/x86-64-avx2",
            )
        is_shaped = target.startswith("stablehlo.dynamic_") or target == "ApproxTopK"
        if is_shaped and any(is_dynamic(value.type) for value in [*op.operands, *op.results]):
            raise unsupported(f"the custom call {target!r} needs fixed sizes", at, SHAPES_HELP)
        help_ = "it is code outside the program; export for the CPU, or for no particular device"
        if target.startswith(("lapack_", "blas_", "ducc_fft", "dynamic_ducc_fft")):
            help_ = "jaxlib no longer has this routine; export again with a current JAX"
        raise unsupported(f"unknown custom call {target!r}", at, help_)
