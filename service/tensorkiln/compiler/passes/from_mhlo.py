"""Turn MHLO, which older exporters and XLA's converter write, into StableHLO and CHLO."""

from tensorkiln.compiler.calls import inline_region
from tensorkiln.compiler.mlir import operations, replace, run_pipeline
from tensorkiln.compiler.passes.unwrap_chlo import as_chlo
from tensorkiln.compiler.program import Program

_IDENTITIES = ("mhlo.copy", "mhlo.domain", "mhlo.add_dependency")


def from_mhlo(program: Program) -> None:
    found = [op for op in operations(program.module) if op.operation.name.startswith("mhlo.")]
    for op in found:
        name = op.operation.name
        if name in _IDENTITIES:
            replace(op, [op.operands[0]])
        elif name == "mhlo.fusion":
            inline_region(op)
        else:
            as_chlo(op, name, op.attributes)
    if found:
        run_pipeline(program.module, "hlo-legalize-to-stablehlo")
