"""Merge repeated operations and erase unused ones."""

from tensorkiln.compiler.mlir import run_pipeline
from tensorkiln.compiler.program import Program


def simplify(program: Program) -> None:
    run_pipeline(program.module, "canonicalize,cse")
