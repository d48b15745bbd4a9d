"""The worker's side of the sandbox: start a child, follow it, and judge how it ended."""

import codecs
import os
import re
import selectors
import shutil
import socket
import stat
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from io import BufferedReader
from pathlib import Path
from typing import IO

from tensorkiln.schema.build import BuildResult
from tensorkiln.schema.problem import Fault, fault
from tensorkiln.worker.sandbox import verdict
from tensorkiln.worker.sandbox.exchange import (
    ASKING,
    FOUND,
    KEPT,
    KEY,
    ORDER_FILE,
    OUTCOME_FILE,
    WANTED_FILE,
    Order,
    Outcome,
)

LOG_LIMIT = 1 << 16
_TAIL = 1 << 13
_MOST_STAGES = 500
_MOST_ANSWERS = 100
_MOST_OUTCOME_BYTES = 16 << 20
_MOST_WANTED_BYTES = 1 << 20
_CHECK_SECONDS = 0.5
_INHERITED = ("PATH", "LD_LIBRARY_PATH", "PYTHONPATH", "PYTHONHOME")

OnEvent = Callable[[str, str], None]
"""Takes `stage` and a stage's name, or `log` and some of the compiler's output."""
Lend = Callable[[Collection[str]], Iterable[tuple[str, IO[bytes]]]]
"""Gives, of the pieces that a child asks for, those that it has."""


class Interrupted(Exception):
    """The child was stopped for a reason that says nothing about the program."""


class Sandbox:
    """Owns a fork server, and starts a new one if it dies."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._start()

    def _start(self) -> None:
        self._requests, theirs = socket.socketpair()
        environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        with theirs:
            self._server = subprocess.Popen(
                [sys.executable, "-P", "-m", "tensorkiln.worker.sandbox.forkserver"],
                stdin=theirs.fileno(),
                # numpy's BLAS would start threads on import, and threads do not survive a fork.
                env=environment | {"OPENBLAS_NUM_THREADS": "1", "PYTHONHASHSEED": "0"},
                process_group=0,  # not a session, which Linux would schedule as our equal
            )
        if not self._requests.recv(1):
            raise fault("internal_error", "the compilers could not be loaded")

    def spawn(self, order: Order, folder: Path) -> "Child":
        """Start a build whose sources are already in `folder`."""
        (folder / ORDER_FILE).write_text(order.model_dump_json(), "utf-8")
        given_bytes = _bytes_in(folder)[0]
        control, their_control = socket.socketpair()
        stages, their_stages = os.pipe()
        output, their_output = os.pipe()
        their_answers, answers = os.pipe()
        their_pipes = (their_answers, their_stages, their_output)
        theirs = [their_control.detach(), *their_pipes, os.open(folder, os.O_RDONLY)]
        try:
            with self._lock:
                if self._server.poll() is not None:
                    self._requests.close()
                    self._start()
                # If the server dies just now, the child is seen to end with no status.
                with suppress(ConnectionError):
                    socket.send_fds(self._requests, [b"!"], theirs)
        finally:
            for descriptor in theirs:
                os.close(descriptor)
        return Child(order, folder, given_bytes, control, answers, stages, output)

    def close(self) -> None:
        self._requests.close()
        self._server.wait()


class Child:
    def __init__(
        self,
        order: Order,
        folder: Path,
        given_bytes: int,
        control: socket.socket,
        answers: int,
        stages: int,
        output: int,
    ) -> None:
        self._limits, self._folder = order.limits, folder
        self._control, self._stages, self._output = control, stages, output
        self._answers, self._answers_left = answers, _MOST_ANSWERS
        os.set_blocking(answers, False)
        self._killed = False
        self._broken_limit: Fault | None = None
        self._given_bytes = given_bytes
        self._deadline = time.monotonic() + order.limits.seconds - order.limits.seconds_spent
        self._stages_left = _MOST_STAGES
        self._stage, self._tail, self._logged = "start", "", 0
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def kill(self) -> None:
        """May be called from any thread, at any time."""
        self._killed = True
        with suppress(OSError):
            self._control.shutdown(socket.SHUT_WR)

    def wait(self, on_event: OnEvent, lend: Lend = lambda _: ()) -> BuildResult:
        try:
            status = self._follow(on_event, lend)
        finally:
            self._control.close()
            for descriptor in (self._answers, self._stages, self._output):
                os.close(descriptor)
        if self._broken_limit:
            raise self._broken_limit
        if self._killed or not status:
            raise Interrupted
        if int(status) or not (self._folder / OUTCOME_FILE).exists():
            raise verdict.died(int(status), self._stage, self._tail, self._limits)
        if self._wrote_too_much():
            raise verdict.wrote_too_much(self._stage, self._limits)
        with open_result(self._folder, OUTCOME_FILE) as file:
            outcome = Outcome.model_validate_json(file.read(_MOST_OUTCOME_BYTES))
        if outcome.problem:
            raise Fault(outcome.problem)
        assert outcome.result
        return outcome.result

    def _follow(self, on_event: OnEvent, lend: Lend) -> bytes:
        """Relay events until the child is gone, and return its exit code as text."""
        next_check = 0.0
        status = b""
        with selectors.DefaultSelector() as selector:
            for descriptor in (self._stages, self._output, self._control.fileno()):
                selector.register(descriptor, selectors.EVENT_READ)
            while selector.get_map():
                for key, _ in selector.select(_CHECK_SECONDS):
                    if not (data := os.read(key.fd, 1 << 16)):
                        selector.unregister(key.fd)
                    elif key.fd == self._stages:
                        self._announce(data, on_event, lend)
                    elif key.fd == self._output:
                        self._log(self._decoder.decode(data).replace("\0", ""), on_event)
                    else:
                        status += data
                # A child that ended while `on_event` was slow has broken no limit.
                moment = time.monotonic()
                if moment >= next_check and not (self._killed or status or self._has_ended()):
                    next_check = moment + _CHECK_SECONDS
                    self._enforce_limits(is_overdue=moment >= self._deadline)
        return status

    def _wrote_too_much(self) -> bool:
        """Pieces may repeat the artifact, so they are held to the limit apart from it."""
        others, pieces = _bytes_in(self._folder)
        return max(others - self._given_bytes, pieces) > self._limits.output_bytes

    def _has_ended(self) -> bool:
        try:
            self._control.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)
        except BlockingIOError:
            return False
        return True

    def _enforce_limits(self, is_overdue: bool) -> None:
        if is_overdue:
            self._broken_limit = verdict.timed_out(self._stage, self._limits)
        elif self._wrote_too_much():
            self._broken_limit = verdict.wrote_too_much(self._stage, self._limits)
        if self._broken_limit:
            self.kill()

    def _announce(self, names: bytes, on_event: OnEvent, lend: Lend) -> None:
        for name in names.decode(errors="replace").replace("\0", "").split():
            if name == ASKING:
                self._answer(lend)
            elif self._stages_left:
                self._stage, self._stages_left = name[:64], self._stages_left - 1
                on_event("stage", self._stage)

    def _answer(self, lend: Lend) -> None:
        if self._answers_left:
            self._answers_left -= 1
            asked_at = time.monotonic()
            self._lend(lend)
            self._deadline += time.monotonic() - asked_at  # a slow store is no fault of the program
        with suppress(BrokenPipeError, BlockingIOError):
            os.write(self._answers, b"!")

    def _lend(self, lend: Lend) -> None:
        with open_result(self._folder, WANTED_FILE) as file:
            keys = re.findall(KEY, file.read(_MOST_WANTED_BYTES).decode(errors="replace"))
        for key, content in lend(keys):
            with tempfile.NamedTemporaryFile(dir=self._folder, delete=False) as copy:
                shutil.copyfileobj(content, copy)
                self._given_bytes += copy.tell()
            os.replace(copy.name, self._folder / (FOUND + key))

    def _log(self, text: str, on_event: OnEvent) -> None:
        self._tail = (self._tail + text)[-_TAIL:]
        room = LOG_LIMIT - self._logged
        self._logged += len(text)
        if text and room >= 0:
            on_event("log", text if len(text) <= room else f"{text[:room]}\n[log cut here]\n")


def _bytes_in(folder: Path) -> tuple[int, int]:
    """In all but the pieces that a child has kept, and in those."""
    totals = [0, 0]
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):  # the child removes its temporary files as it goes
                totals[name.startswith(KEPT)] += os.lstat(os.path.join(parent, name)).st_size
    return totals[0], totals[1]


def open_result(folder: Path, name: str) -> BufferedReader:
    """Open a file that a child wrote, trusting neither its name nor its type."""
    descriptor = os.open(folder / Path(name).name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise fault("internal_error", f"the compiler's output {name!r} is not a regular file")
    return os.fdopen(descriptor, "rb")
