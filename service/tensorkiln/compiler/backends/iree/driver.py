"""IREE's compiler, called in this process."""

import ctypes
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from iree.compiler import api
from iree.compiler.api import ctypes_dl

# Fixed, because a module embeds the name of its input.
_INPUT_NAME = "main.mlir"
_SEVERITY_ERROR = 2
_Callback = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p)


class IreeRefusal(Exception):
    """IREE's first error. `place` is a line and column of the text that it was given."""

    def __init__(self, errors: Sequence[str]) -> None:
        first = errors[0] if errors else "it gave no reason"
        found = re.match(rf"{re.escape(_INPUT_NAME)}:(\d+):(\d+): ", first)
        self.place = (int(found[1]), int(found[2])) if found else None
        message = first[found.end() if found else 0 :].partition("\n")[0]
        super().__init__(message.removeprefix("<unknown>:0: ").removeprefix("error: ").strip())


def compile_module(text: str, flags: Sequence[str], out: Path) -> None:
    with _invocation(text, flags) as (invocation, errors):
        if not invocation.execute():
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
        _call_c_api("SetCompileToPhase", invocation, phase.encode())
        if not invocation.execute():
            raise IreeRefusal(errors)
        with api.Output.open_membuffer() as output:
            invocation.output_ir(output)
            return bytes(output.map_memory()).decode()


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


def _call_c_api(name: str, invocation: api.Invocation, *arguments: object) -> None:
    """Call a function of IREE's stable C API that its Python wrapper leaves out."""
    function = getattr(ctypes_dl._dylib, f"ireeCompilerInvocation{name}")
    function(ctypes.c_void_p(invocation._inv_p), *arguments)
