"""Have a kernel copy each constant that a loop or a branch passes on.

IREE gives one lifetime to all the tensors that may take the same place in a loop's state or a
branch's results. It can fail to find one for a constant and an input, and it drops a plain copy.
"""

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from tensorkiln.compiler.expansions.tensors import broadcast, maker, scalar
from tensorkiln.compiler.expansions.terms import Term, element_of, where
from tensorkiln.compiler.mlir import CONTROL_FLOW, before, inputs_of, operations
from tensorkiln.compiler.program import Program


def copy_passed_constants(program: Program) -> None:
    constants: set[ir.Value] = set()
    for op in operations(program.module):
        if constants.issuperset(inputs_of(op)):
            constants.update(op.results)
    for op in operations(program.module, *CONTROL_FLOW):
        for passing in [op, *(region.blocks[0].operations[-1] for region in op.regions)]:
            for place, value in enumerate(passing.operands):
                if value in constants and _is_stored(value):
                    with before(passing):
                        passing.operands[place] = _copied(value)


def _is_stored(value: ir.Value) -> bool:
    """IREE fills a new buffer for a splat."""
    literal = maker(value, "stablehlo.constant")
    is_splat = literal and getattr(literal.value, "is_splat", False)
    return bool(element_of(value)) and value.type.has_static_shape and not is_splat


def _copied(value: ir.Value) -> ir.Value:
    zero = stablehlo.optimization_barrier([scalar(0)])
    return where(Term(broadcast(zero, value.type.shape)).eq(0), Term(value), 0).value
