"""Replace each projection of a tuple by the value that was put in."""

from jaxlib.mlir import ir

from tensorkiln.compiler.mlir import operations, replace
from tensorkiln.compiler.program import Program


def forward_tuples(program: Program) -> None:
    for projection in operations(program.module, "stablehlo.get_tuple_element"):
        maker = projection.operand.owner
        if not isinstance(maker, ir.Block) and maker.operation.name == "stablehlo.tuple":
            replace(projection, [maker.operands[projection.index.value]])
