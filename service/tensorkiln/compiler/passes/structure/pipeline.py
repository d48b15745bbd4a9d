"""The order of this package's passes."""

from tensorkiln.compiler.passes.shared import Pass

STRUCTURAL_PASSES: list[Pass] = []
