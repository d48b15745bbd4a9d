"""The passes that every program goes through, whatever its format and back end."""

from collections.abc import Callable, Iterable

from tensorkiln.compiler.passes.check_dialects import check_dialects
from tensorkiln.compiler.passes.flatten_entry import flatten_entry
from tensorkiln.compiler.passes.forward_tuples import forward_tuples
from tensorkiln.compiler.passes.inline import expand_composites, inline
from tensorkiln.compiler.passes.simplify import simplify
from tensorkiln.compiler.passes.strip_annotations import strip_annotations
from tensorkiln.compiler.program import Program

Pass = Callable[[Program], None]

SHARED_PASSES: list[Pass] = [
    check_dialects,
    expand_composites,
    inline,
    flatten_entry,
    forward_tuples,
    strip_annotations,
    simplify,
]


def run_passes(program: Program, passes: Iterable[Pass]) -> None:
    for rewrite in passes:
        rewrite(program)
