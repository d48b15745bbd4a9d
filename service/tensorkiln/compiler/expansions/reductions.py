"""Sum and multiply f16 and bf16 in f32, as XLA does. An f16 sum of ones would stop at 2048.

Also spell out the conversion that a body wider than its inputs implies, which IREE does not make.
"""

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from tensorkiln.compiler.constants import constant_of, converted
from tensorkiln.compiler.expansions.elementwise import HALVES
from tensorkiln.compiler.expansions.retyping import compute_in, set_element
from tensorkiln.compiler.expansions.terms import Term, element_of, with_element
from tensorkiln.compiler.mlir import before, operations
from tensorkiln.compiler.program import Program


def widen_reductions(program: Program) -> None:
    for op in operations(program.module, "stablehlo.reduce", "stablehlo.reduce_window"):
        if accumulates(op, "add", "multiply") and element_of(op.result) in HALVES:
            accumulate_in(op, "f32")
        else:
            _convert_operands(op)


def accumulate_in(op: ir.OpView, element: str) -> None:
    """For a reduction that `accumulates`. Its users still get the type that it had."""
    body = op.regions[0].blocks[0]
    for value in (*body.arguments, body.operations[0].result):
        set_element(value, element)
    compute_in(op.result, element)
    _convert_operands(op)


def _convert_operands(op: ir.OpView) -> None:
    for index, parameter in enumerate(op.regions[0].blocks[0].arguments):
        if element_of(op.operands[index]) != element_of(parameter):
            with before(op):
                op.operands[index] = _converted(op.operands[index], element_of(parameter))


def accumulates(op: ir.OpView, *names: str) -> bool:
    """Whether the body is one of the named operations on its two parameters, and no more."""
    body = op.regions[0].blocks[0]
    first, *rest = body.operations
    return (
        len(rest) == 1
        and first.operation.name.removeprefix("stablehlo.") in names
        and set(first.operands) == set(body.arguments)
        and list(rest[0].operands) == [first.result]
    )


def _converted(value: ir.Value, element: str) -> ir.Value:
    """A constant stays one, since later passes look for a reduction's identity."""
    if value.type.rank == 0 and (held := constant_of(value)) is not None:
        return stablehlo.constant(converted(held, with_element(value.type, element)))
    return Term(value).to(element).value
