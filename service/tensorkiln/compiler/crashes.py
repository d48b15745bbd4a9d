"""The boundary at which an exception that no code expected becomes a refusal of the program."""

import errno
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import is_dataclass

from jaxlib.mlir import ir

from tensorkiln.compiler.mlir import operations, position
from tensorkiln.compiler.program import Program
from tensorkiln.compiler.source import Position, diagnostic
from tensorkiln.relay.errors import Span
from tensorkiln.schema.problem import Fault, fault
from tensorkiln.system.exhaustion import OUT_OF_MEMORY

_OF_THE_MACHINE = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.EMFILE, errno.ENFILE)


@contextmanager
def refusing_on_error(step: str, program: Program | None = None) -> Iterator[None]:
    """The refusal names `step`, the error and, if it can, the line that was being worked on.

    A lack of memory or disk is left to end the process: the sandbox has codes for those.
    """
    try:
        yield
    except (Fault, MemoryError):
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        if getattr(error, "errno", None) in _OF_THE_MACHINE or OUT_OF_MEMORY.search(cause):
            raise
        traceback.print_exception(error)
        said = diagnostic(
            f"the compiler failed in {step}: {' '.join(cause[:500].split())}",
            _place_of(error, program),
            help="TensorKiln does not handle this form; the job's log has the traceback",
        )
        raise fault("compiler_crashed", said.message, [said]) from None


def _place_of(error: Exception, program: Program | None) -> Position | None:
    """That of the operation in the innermost frame that holds one."""
    live = operations(program.module) if program else []
    for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
        for value in list(frame.f_locals.values()):
            if _is_among(value, live) and (at := position(value.location)):
                return at
            if is_dataclass(value):  # such as a node of HLO's or Relay's syntax tree
                place = getattr(value, "at", None) or getattr(value, "span", None)
                if isinstance(place, Position | Span):
                    return Position(*place)
    return None


def _is_among(value: object, live: list[ir.OpView]) -> bool:
    """A frame may hold an operation that has been erased. Even to hash that could crash."""
    with suppress(RuntimeError):  # from one that Python knows to be erased
        return isinstance(value, ir.OpView) and value in live
    return False
