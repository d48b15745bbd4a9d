"""Which compilers this installation holds, found without loading them."""

import hashlib
from functools import cache
from importlib.metadata import version
from pathlib import Path

from tensorkiln import __version__
from tensorkiln.schema.manifest import CompilerVersions

# All of our own code that runs while a build's bytes are made.
_FINGERPRINTED = ("compiler", "relay", "schema", "split", "cpu.py", "worker/staging.py")


@cache
def installed_compilers() -> CompilerVersions:
    iree, jaxlib = version("iree-base-compiler"), version("jaxlib")
    return CompilerVersions(
        toolchain=f"iree-{iree}_jaxlib-{jaxlib}",
        iree=iree,
        jaxlib=jaxlib,
        tensorkiln=__version__,
        fingerprint=_fingerprint(),
    )


def _fingerprint() -> str:
    package = Path(__file__).parent
    digest = hashlib.sha256()
    for path in sorted(package.rglob("*.py")):
        name = path.relative_to(package)
        if name.as_posix().startswith(_FINGERPRINTED):
            digest.update(f"{name.as_posix()}\0".encode() + path.read_bytes() + b"\0")
    return digest.hexdigest()[:16]
