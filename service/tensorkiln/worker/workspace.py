"""A folder for one worker's builds, which a later worker clears if this one is killed."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def workspace(scratch: Path) -> Iterator[Path]:
    # The outer lock keeps a new folder from being cleared before its owner has locked it.
    with _locked(scratch, fcntl.LOCK_EX):
        for folder in scratch.glob("worker-*"):
            with suppress(OSError), _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
                shutil.rmtree(folder)
        ours = tempfile.TemporaryDirectory(
            prefix="worker-", dir=scratch, ignore_cleanup_errors=True
        )
        lock = os.open(ours.name, os.O_RDONLY)
        fcntl.flock(lock, fcntl.LOCK_EX)
    with ours:
        yield Path(ours.name)
    os.close(lock)


@contextmanager
def _locked(folder: Path, how: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)
