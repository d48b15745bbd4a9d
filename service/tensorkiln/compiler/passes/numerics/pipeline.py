"""The order of this package's passes."""

from tensorkiln.compiler.passes.shared import Pass

NUMERIC_PASSES: list[Pass] = []
