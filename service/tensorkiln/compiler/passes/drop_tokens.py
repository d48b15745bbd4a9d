"""Replace each token by a zero. With no transfer left to order, a token means nothing.

Keeping a value in its place leaves loops, branches, barriers and tuples as they are.
"""

from jaxlib.mlir import ir

from tensorkiln.compiler.mlir import before, operations, replace, values_under, zeros
from tensorkiln.compiler.program import Program
from tensorkiln.compiler.types import is_token


def drop_tokens(program: Program) -> None:
    # The entry takes no token by now, so each comes from one of these.
    makers = operations(program.module, "stablehlo.after_all", "stablehlo.create_token")
    if not makers:
        return
    for value in values_under(program.module):
        value.set_type(_without_tokens(value.type))
    for op in makers:
        with before(op):
            replace(op, [zeros(op.result.type)])


def _without_tokens(type_: ir.Type) -> ir.Type:
    if isinstance(type_, ir.TupleType):
        items = (type_.get_type(i) for i in range(type_.num_types))
        return ir.TupleType.get_tuple([_without_tokens(item) for item in items])
    return (
        ir.RankedTensorType.get([], ir.IntegerType.get_signless(32)) if is_token(type_) else type_
    )
