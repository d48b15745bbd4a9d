"""Leave one function, so that no later pass meets a call and no user's name reaches a back end."""

from tensorkiln.compiler.calls import inline_all
from tensorkiln.compiler.mlir import run_pipeline
from tensorkiln.compiler.program import Program


def expand_composites(program: Program) -> None:
    run_pipeline(program.module, "func.func(stablehlo-legalize-composite-to-call)")


def inline(program: Program) -> None:
    inline_all(program.module, program.entry)


def drop_unused_functions(program: Program) -> None:
    """Erase those that inlining kept for custom calls, which have been expanded since."""
    run_pipeline(program.module, "symbol-dce")
