"""Cache keys, and which workers may take a build.

A result is stored under two parts: the request's key, and the id of the builder that made it.
"""

from functools import cache

from tensorkiln.schema.build import BuildSpec
from tensorkiln.schema.model import digest_of
from tensorkiln.schema.target import Target
from tensorkiln.toolchain import installed_compilers


def request_key(project: str, spec: BuildSpec) -> str:
    return digest_of([project, spec.stored()])


def queue_for(target: Target, toolchain: str | None) -> str:
    """A queue's name says what a worker must be able to do to listen to it."""
    return f"{target.backend}@{toolchain}" if toolchain else target.backend


@cache
def local_builders() -> dict[str, str]:
    """From each queue that this installation can serve to the builder id of its results."""
    compilers = installed_compilers()
    builder = digest_of([compilers.toolchain, compilers.fingerprint])[:32]
    return {"iree": builder, f"iree@{compilers.toolchain}": builder}
