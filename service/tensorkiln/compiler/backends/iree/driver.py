"""IREE's compiler, called in this process."""

import ctypes
import os
import re
import tempfile
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from iree.compiler import api, ir
from iree.compiler.api import ctypes_dl

# Or each build would import them, when it first meets one of their operations.
from iree.compiler.dialects import builtin, flow, hal, stream, util  # noqa: F401

from tensorkiln.compiler.backends.iree.command_buffers import record_each_time
from tensorkiln.compiler.backends.iree.empty_buffers import bind_a_spare_byte
from tensorkiln.compiler.backends.iree.faulty_fusions import (
    SPIRV_DRIVERS,
    faulty_fusion,
    merges_branches,
)
from tensorkiln.compiler.backends.iree.host_registers import protect_registers
from tensorkiln.compiler.backends.iree.loop_order import order_loops_as_results
from tensorkiln.compiler.backends.iree.lost_waits import restore_lost_waits
from tensorkiln.compiler.backends.iree.push_constants import has_too_many_constants
from tensorkiln.compiler.backends.iree.races import (
    has_overlapping_copy,
    has_overlapping_results,
    order_racing_commands,
)
from tensorkiln.compiler.backends.iree.routines.linking import add_routines, lacks_routines
from tensorkiln.compiler.backends.iree.shared_buffers import (
    drop_shared_barriers,
    expose_shared_buffers,
)
from tensorkiln.compiler.backends.iree.tiled.dispatches import dispatch_tiled_layers

# Fixed, because a module embeds the name of its input.
_INPUT_NAME = "main.mlir"
# Given structured loops and conditionals, IREE's scheduler frees buffers that are still in use, and
# crashes on some loop states. It gets plain branches right.
_LOOPS_TO_BRANCHES = "util.func(convert-scf-to-cf),util.initializer(convert-scf-to-cf)"
# Values that only a barrier told apart become one, and that must happen before we count their uses.
# To canonicalize as well would lose the use of an input that is returned.
_MERGE_EQUALS = "util.func(cse),util.initializer(cse)"
_SEVERITY_ERROR = 2
_REASON_LENGTH = 300
_Callback = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p)


class Hardware(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def driver(self) -> str: ...

    @property
    def cpu_features(self) -> Sequence[str]: ...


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


def line_of(location: ir.Location) -> int | None:
    """In the text that IREE was given."""
    found = re.search(rf'{re.escape(_INPUT_NAME)}":(\d+)', str(location))
    return int(found[1]) if found else None


def set_process_flags(flags: Sequence[str]) -> None:
    """For every later session, which itself takes only some flags. Only once: so in a fork."""
    ctypes_dl._initializeGlobalCL("kiln", *flags)


class Session:
    """One set of flags, and modules that are taken through IREE's phases with them."""

    def __init__(self, flags: Sequence[str] = ()) -> None:
        self._session = api.Session()
        self._session.set_flags(*flags)
        self.context = self._session.context

    def parse(self, text: str) -> ir.OpView:
        with self._invocation() as (invocation, errors):
            content = f"{text}\0".encode()
            source = api.Source.wrap_buffer(self._session, content, buffer_name=_INPUT_NAME)
            if not invocation.parse_source(source):
                raise IreeRefusal(errors)
            return invocation.export_module().opview

    def lower_to_flow(self, module: ir.OpView, device: Hardware) -> None:
        """From StableHLO to dispatches. Past this, no pass looks at the value of a global."""
        dispatch_tiled_layers(module, device.cpu_features)
        self.run(module, "start", "flow")
        if fault := faulty_fusion(module, device.driver):
            raise IreeRefusal([fault])
        while drop_shared_barriers(module):
            self.run_passes(module, _MERGE_EQUALS)
        expose_shared_buffers(module)
        if device.name == "gpu":
            order_loops_as_results(module)
        self.run_passes(module, _LOOPS_TO_BRANCHES)

    def schedule(self, module: ir.OpView, device: Hardware, each_pass: bool = True) -> None:
        """From dispatches to buffers and commands, with the kernels still to be compiled."""
        self.run(module, "flow", "executable-sources", each_pass)
        if has_overlapping_copy(module):
            raise IreeRefusal(["it copies a part of a tensor onto itself"])
        if has_overlapping_results(module):
            raise IreeRefusal(["it writes two results of a kernel to one place"])
        order_racing_commands(module)
        restore_lost_waits(module)
        if device.driver == "vulkan":
            if has_too_many_constants(module):
                raise IreeRefusal(["a kernel takes more sizes and offsets than Vulkan can pass"])
            record_each_time(module)
            bind_a_spare_byte(module)

    def translate(self, module: ir.OpView, device: Hardware) -> None:
        """Each kernel, into the dialect of the device's own code."""
        self.run(module, "executable-sources", "executable-targets")
        if device.driver in SPIRV_DRIVERS and merges_branches(module):
            raise IreeRefusal(["it merges the two sides of a branch in a kernel, and loses one"])

    def run(self, module: ir.OpView, after: str, through: str, each_pass: bool = True) -> None:
        """The IR is verified after each pass or, without `each_pass`, after the last."""

        def phases(invocation: api.Invocation) -> bool:
            _call_c_api("SetCompileFromPhase", invocation, after.encode())
            _call_c_api("SetCompileToPhase", invocation, through.encode())
            _call_c_api("SetVerifyIR", invocation, each_pass)
            return bool(invocation.execute() and (each_pass or module.verify()))

        self._apply(module, phases)

    def run_passes(self, module: ir.OpView, pipeline: str) -> None:
        self._apply(module, lambda invocation: invocation.execute_text_pass_pipeline(pipeline))

    def bytecode_of(
        self, module: ir.OpView, read: Callable[[Path], bytes] = Path.read_bytes
    ) -> bytes:
        """The `.vmfb` of a module that is at the end of the last phase, or what `read` keeps of it.
        It goes through a file, so that it need never be in memory whole."""
        protect_registers(module)
        with tempfile.NamedTemporaryFile() as file:
            with self._invocation() as (invocation, errors), api.Output.open_file(file.name) as out:
                out.keep()
                invocation.import_module(module)
                try:
                    invocation.output_vm_bytecode(out)
                except ValueError as error:
                    raise IreeRefusal([*errors, str(error)]) from None
            return read(Path(file.name))

    def _apply(self, module: ir.OpView, step: Callable[[api.Invocation], bool]) -> None:
        with self._invocation() as (invocation, errors):
            invocation.import_module(module)
            if not step(invocation):
                raise IreeRefusal(errors)

    @contextmanager
    def _invocation(self) -> Iterator[tuple[api.Invocation, list[str]]]:
        errors: list[str] = []

        def collect(severity: int, message: int, size: int, _: int) -> None:
            # A message can hold the whole module.
            if severity == _SEVERITY_ERROR:
                errors.append(ctypes.string_at(message, min(size, 4096)).decode(errors="replace"))

        callback = _Callback(collect)
        with self._session.invocation() as invocation:
            _call_c_api("EnableCallbackDiagnostics", invocation, 0, callback, None)
            yield invocation, errors


def compile_module(text: str, flags: Sequence[str], device: Hardware) -> bytes:
    """In one piece, as IREE's own command would."""
    try:
        return _compile(text, flags, device)
    except IreeRefusal as refusal:
        if refusal.reason.startswith("failed to link"):
            # The linker names its cause on stderr alone. That is not captured the first time,
            # or a crash would take its last words with it.
            with _captured_stderr() as said, suppress(IreeRefusal):
                _compile(text, flags, device)
            if missing := sorted(set(re.findall(r"undefined symbol: (\S+)", "".join(said)))):
                refusal.reason = f"its runtime has no function named {', '.join(missing[:10])}"
        raise


def _compile(text: str, flags: Sequence[str], device: Hardware) -> bytes:
    session = Session(flags)
    with session.context:
        session.lower_to_flow(module := session.parse(text), device)
    session.schedule(module, device)
    session.translate(module, device)
    if lacks_routines(module):
        session.run_passes(module, "iree-llvmcpu-link-executables{target=llvm-cpu}")
        add_routines(module)
    session.run(module, "executable-targets", "end")
    return session.bytecode_of(module)


def describe_target(flags: Sequence[str]) -> str:
    """IREE's own expansion of a target's flags."""
    session = Session(flags)
    session.run(module := session.parse("module {}"), "start", "preprocessing")
    return str(module)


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
