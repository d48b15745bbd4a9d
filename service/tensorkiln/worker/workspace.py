"""A folder for one worker's builds, which any worker that starts or stops clears once unowned."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


@contextmanager
def workspace(scratch: Path) -> Iterator[Path]:
    with ExitStack() as stack:
        stack.callback(_clear_unowned, scratch)
        _clear_unowned(scratch)
        # This lock keeps a new folder from being cleared before its owner has locked it.
        with _locked(scratch, fcntl.LOCK_EX):
            ours = Path(tempfile.mkdtemp(prefix="worker-", dir=scratch))
            stack.enter_context(_locked(ours, fcntl.LOCK_EX))
        yield ours


def _clear_unowned(scratch: Path) -> None:
    with _locked(scratch, fcntl.LOCK_EX):
        for folder in scratch.glob("worker-*"):
            with suppress(OSError), _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
                shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _locked(folder: Path, how: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)
