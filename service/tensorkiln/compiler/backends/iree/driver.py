"""IREE's compiler, called in this process."""

import ctypes
import os
import re
import tempfile
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from iree.compiler import api
from iree.compiler.api import ctypes_dl

# Fixed, because a module embeds the name of its input.
_INPUT_NAME = "main.mlir"
# Given structured loops and conditionals, IREE's scheduler frees buffers that are still in use, and
# crashes on some loop states. It gets plain branches right.
_LOOPS_TO_BRANCHES = "util.func(convert-scf-to-cf),util.initializer(convert-scf-to-cf)"
_SEVERITY_ERROR = 2
_REASON_LENGTH = 300
_Callback = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p)


class IreeRefusal(Exception):
    """IREE's first error. `place` is a line and column of the text that it was given."""

    def __init__(self, errors: Sequence[str]) -> None:
        first = errors[0] if errors else "it gave no reason"
        found = re.match(rf"{re.escape(_INPUT_NAME)}:(\d+):(\d+): ", first)
        self.place = (int(found[1]), int(found[2])) if found else None
        message = first[found.end() if found else 0 :].partition("\n")[0]
        self.reason = _plainly(message.removeprefix("<unknown>:0: ").removeprefix("error: "))

    def __str__(self) -> str:
        return self.reason


def _plainly(message: str) -> str:
    """Without the IR that IREE appends, which is its own and means nothing to the user."""
    if illegal := re.match(r"failed to legalize operation '([^']+)'", message):
        return f"it has no lowering for this form of {illegal[1]}"
    words = re.split(r':? (?:%[\w:#]+ = |"\w+\.[\w.]+"\()', message, maxsplit=1)[0]
    return textwrap.shorten(words, _REASON_LENGTH, placeholder=" ...")


def compile_module(text: str, flags: Sequence[str], out: Path) -> None:
    try:
        _compile(text, flags, out)
    except IreeRefusal as refusal:
        if refusal.reason.startswith("failed to link"):
            # The linker names its cause on stderr alone. That is not captured the first time,
            # or a crash would take its last words with it.
            with _captured_stderr() as said, suppress(IreeRefusal):
                _compile(text, flags, out)
            if missing := sorted(set(re.findall(r"undefined symbol: (\S+)", "".join(said)))):
                refusal.reason = f"its runtime has no function named {', '.join(missing[:10])}"
        raise


def _compile(text: str, flags: Sequence[str], out: Path) -> None:
    with _invocation(text, flags) as (invocation, errors):
        if not (
            _run_phases(invocation, "start", "flow")
            and invocation.execute_text_pass_pipeline(_LOOPS_TO_BRANCHES)
            and _run_phases(invocation, "flow", "end")
        ):
            raise IreeRefusal(errors)
        with api.Output.open_file(str(out)) as output:
            try:
                invocation.output_vm_bytecode(output)
            except ValueError as error:
                raise IreeRefusal([*errors, str(error)]) from None
            output.keep()


def compile_to(phase: str, text: str, flags: Sequence[str]) -> str:
    """IREE's IR at the end of one of its phases."""
    with _invocation(text, flags) as (invocation, errors):
        if not _run_phases(invocation, "start", phase):
            raise IreeRefusal(errors)
        with api.Output.open_membuffer() as output:
            invocation.output_ir(output)
            return bytes(output.map_memory()).decode()


def _run_phases(invocation: api.Invocation, after: str, through: str) -> bool:
    _call_c_api("SetCompileFromPhase", invocation, after.encode())
    _call_c_api("SetCompileToPhase", invocation, through.encode())
    return bool(invocation.execute())


@contextmanager
def _invocation(text: str, flags: Sequence[str]) -> Iterator[tuple[api.Invocation, list[str]]]:
    errors: list[str] = []

    def collect(severity: int, message: int, size: int, _: int) -> None:
        # A message can hold the whole module.
        if severity == _SEVERITY_ERROR:
            errors.append(ctypes.string_at(message, min(size, 4096)).decode(errors="replace"))

    callback = _Callback(collect)
    with api.Session() as session:
        session.set_flags(*flags)
        with session.invocation() as invocation:
            _call_c_api("EnableCallbackDiagnostics", invocation, 0, callback, None)
            source = api.Source.wrap_buffer(session, f"{text}\0".encode(), buffer_name=_INPUT_NAME)
            if not invocation.parse_source(source):
                raise IreeRefusal(errors)
            yield invocation, errors


@contextmanager
def _captured_stderr() -> Iterator[list[str]]:
    """Its lines, once the block has ended."""
    lines: list[str] = []
    with tempfile.TemporaryFile("w+", errors="replace") as file:
        original = os.dup(2)
        os.dup2(file.fileno(), 2)
        try:
            yield lines
        finally:
            os.dup2(original, 2)
            os.close(original)
        file.seek(0)
        lines += file


def _call_c_api(name: str, invocation: api.Invocation, *arguments: object) -> None:
    """Call a function of IREE's stable C API that its Python wrapper leaves out."""
    function = getattr(ctypes_dl._dylib, f"ireeCompilerInvocation{name}")
    function(ctypes.c_void_p(invocation._inv_p), *arguments)
