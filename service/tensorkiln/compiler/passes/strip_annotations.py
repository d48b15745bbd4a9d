"""Drop attributes that do not change the values computed, such as names, layouts and sharding."""

from jaxlib.mlir import ir

from tensorkiln.compiler.mlir import operations
from tensorkiln.compiler.program import Program

# A custom call's typed arguments, despite the dialect prefix that marks an annotation.
_MEANINGFUL = {"mhlo.backend_config"}


def strip_annotations(program: Program) -> None:
    for op in operations(program.module):
        for name in list(op.attributes):
            if "." in name and name not in _MEANINGFUL:
                del op.attributes[name]
    # A module's name ends up in the artifact.
    program.module.operation.attributes["sym_name"] = ir.StringAttr.get("module")
