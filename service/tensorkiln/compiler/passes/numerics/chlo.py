"""Expand CHLO here, so that the later passes see the sines and powers that it turns into."""

from functools import partial

from jaxlib.mlir import ir

from tensorkiln.compiler.mlir import before, operations, replace, run_pipeline
from tensorkiln.compiler.passes.numerics.elementwise import rewrite
from tensorkiln.compiler.passes.numerics.terms import Term, element_of, is_float
from tensorkiln.compiler.program import Program

_FUNCTIONS = {
    f"chlo.{name}"
    for name in (
        *("acos", "acosh", "asin", "asinh", "atan", "atanh", "cosh", "sinh", "tan", "next_after"),
        *("bessel_i1e", "digamma", "erf", "erf_inv", "erfc", "lgamma", "polygamma", "zeta"),
    )
}
_TOP_K = "chlo.top_k"


def expand_chlo(program: Program) -> None:
    found = [op for op in operations(program.module) if op.operation.name.startswith("chlo.")]
    if all(op.operation.name == _TOP_K for op in found):
        return
    for op in found:
        name = op.operation.name
        if name == _TOP_K:
            # The structural passes do better than the expander's full sort, so hide it meanwhile.
            target = ir.StringAttr.get(_TOP_K)
            _rename(op, "stablehlo.custom_call", call_target_name=target, k=op.attributes["k"])
        elif name in _FUNCTIONS and is_float(element_of(op.result)):
            rewrite(op, partial(_on_scalars, name))
    run_pipeline(program.module, "func.func(chlo-legalize-to-stablehlo)")
    for op in operations(program.module, "stablehlo.custom_call"):
        if op.call_target_name.value == _TOP_K:
            _rename(op, _TOP_K, k=op.attributes["k"])


def _on_scalars(name: str, *terms: Term) -> Term:
    values = [term.value for term in terms]
    return Term(ir.Operation.create(name, [values[0].type], values).result)


def _rename(op: ir.OpView, name: str, **attributes: ir.Attribute) -> None:
    with before(op):
        made = ir.Operation.create(name, op.results.types, list(op.operands), attributes)
    replace(op, list(made.results))
