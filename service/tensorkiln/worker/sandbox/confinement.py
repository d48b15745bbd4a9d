"""What a child may touch: its own folder and the toolchain. No network, and no other process.

Landlock decides which files can be opened, and seccomp which system calls exist at all. Both pass
to every thread and process that the child starts, and neither can be undone.
"""

import ctypes
import os
import shutil
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path

import tensorkiln

_LIBRARIES = ("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib")
_ABOUT_THE_MACHINE = (
    "/dev/urandom",
    "/etc/ld.so.cache",
    "/proc/cpuinfo",
    "/proc/meminfo",
    "/sys/devices/system/cpu",
    "/sys/devices/system/node",
    "/usr/share/vulkan",
)
_SCOPED_SIGNALS_ABI = 6
_CAPABILITY_VERSION_3 = 0x20080522


def shortfall(data_dir: Path | None = None) -> str | None:
    """Why this machine cannot confine a child, or keep `data_dir` from it; None if it can."""
    if sys.platform != "linux":
        return "confinement needs Linux"
    import py_landlock

    try:
        py_landlock.get_abi_version()
    except py_landlock.LandlockError:
        return "this kernel offers no Landlock (Linux 5.13 or later, with it enabled)"
    try:
        import pyseccomp  # noqa: F401
    except (RuntimeError, OSError):
        return "libseccomp is not installed"
    for folder in _toolchain():
        if data_dir and data_dir.resolve().is_relative_to(folder):
            return f"the data folder is inside {folder}, which the compilers must read"
    return None


class Confinement:
    """Made once, in the fork server, where there is no shortfall. Entered by each child."""

    def __init__(self) -> None:
        from py_landlock import AccessFs, Landlock, get_abi_version

        from tensorkiln.worker.sandbox.syscalls import Filter

        self._filter = Filter(signals_are_scoped=get_abi_version() >= _SCOPED_SIGNALS_ABI)
        # Not strict, so that it leaves out what an older kernel lacks. The filter covers that.
        self._rules = Landlock(strict=False)
        for path in _toolchain():
            self._allow(path, AccessFs.READ_FILE | AccessFs.EXECUTE)
        for path in filter(Path.exists, map(Path, _ABOUT_THE_MACHINE)):
            self._allow(path, AccessFs.READ_FILE)
        self._allow(Path(os.devnull), AccessFs.READ_FILE | AccessFs.WRITE_FILE)

    def enter(self, folder: Path) -> None:
        """Call while the process has one thread: Landlock binds only the thread that asks."""
        from py_landlock import AccessFs

        # When the machine runs out of memory, let the kernel kill a compile and not the worker.
        Path("/proc/self/oom_score_adj").write_text("1000")
        self._allow(Path("/proc/self"), AccessFs.READ_FILE)
        files = AccessFs.READ_FILE | AccessFs.WRITE_FILE | AccessFs.TRUNCATE
        entries = AccessFs.MAKE_REG | AccessFs.MAKE_DIR | AccessFs.REMOVE_FILE | AccessFs.REMOVE_DIR
        self._allow(folder, files | entries | AccessFs.REFER)
        self._rules.apply()
        _drop_capabilities()
        self._filter.load()

    def _allow(self, path: Path, access: int) -> None:
        from py_landlock import AccessFs

        listing = AccessFs.READ_DIR if path.is_dir() else 0
        self._rules.add_path_rule(path, access=AccessFs(access | listing))


def _toolchain() -> set[Path]:
    """Named one by one, since `sys.path` can hold a checkout, and the checkout a data folder."""
    python = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    jaxlib = find_spec("jaxlib")
    places = [
        *python,
        Path(sys.base_prefix) / "lib",
        jaxlib and jaxlib.origin and Path(jaxlib.origin).parents[1],
        Path(tensorkiln.__file__).parent,
        "/bin/sh",  # IREE starts its linker through system()
        shutil.which("objdump"),
        *_LIBRARIES,
    ]
    return {Path(place).resolve() for place in places if place and os.path.exists(place)}


def _drop_capabilities() -> None:
    """A service that runs as root does not pass root's powers on."""
    header = (ctypes.c_uint32 * 2)(_CAPABILITY_VERSION_3, 0)
    if ctypes.CDLL(None, use_errno=True).capset(header, (ctypes.c_uint32 * 6)()):
        raise OSError(ctypes.get_errno(), "could not drop capabilities")
