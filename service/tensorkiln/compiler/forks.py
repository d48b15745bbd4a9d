"""Work that may crash, hang or set a compiler's process-wide flags, done in a fork."""

import os
import signal
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass

from tensorkiln.lifeline import die_with_parent

_MOST_SAID = 1 << 16


@dataclass(frozen=True)
class Forked:
    value: bytes | None
    """None unless the work returned."""
    said: str
    """Its standard error, which ends with any exception that it raised."""
    status: int

    @property
    def cause(self) -> str:
        if self.status == -signal.SIGALRM:
            return "it ran out of time"
        if self.status < 0:
            return f"it died of {signal.Signals(-self.status).name}"
        return self.said.strip().rpartition("\n")[2][:300]


def in_fork(work: Callable[[], bytes], seconds: float | None = None) -> Forked:
    with tempfile.TemporaryFile() as value, tempfile.TemporaryFile() as said:
        parent = os.getpid()
        # JAX warns of any fork once it has threads. They are idle, and no work here calls XLA.
        with warnings.catch_warnings(action="ignore"):
            pid = os.fork()
        if pid == 0:
            try:
                die_with_parent(parent, signal.SIGKILL)
                os.dup2(said.fileno(), 2)
                if seconds is not None:
                    signal.setitimer(signal.ITIMER_REAL, max(seconds, 0.001))
                value.write(work())
                value.flush()
                os._exit(0)
            except BaseException as error:
                os.write(2, f"\n{error}".encode(errors="replace"))
            finally:
                os._exit(1)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        value.seek(0)
        said.seek(max(0, said.seek(0, os.SEEK_END) - _MOST_SAID))
        return Forked(
            None if status else value.read(), said.read().decode(errors="replace"), status
        )
