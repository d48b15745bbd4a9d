"""Cache keys, and which workers may take a build.

A result is stored under two parts: the request's key, and the id of the builder that made it.
"""

from functools import cache

from tensorkiln.cpu import host_architecture, host_features
from tensorkiln.schema.build import BuildSpec
from tensorkiln.schema.model import digest_of
from tensorkiln.schema.target import Target
from tensorkiln.schema.xla_isa import LEVELS, Isa, isa_of, local_levels
from tensorkiln.toolchain import installed_compilers

STAGE_PREFIX = "stage:"
PIECE_PREFIX = "piece:"


def request_key(project: str, spec: BuildSpec) -> str:
    return digest_of([project, spec.stored()])


def piece_key(project: str, target: Target, key: str) -> str:
    """A piece serves one config, so that purging a config leaves none that it would use."""
    return PIECE_PREFIX + digest_of([project, target.config, key])


def queue_for(target: Target, toolchain: str | None) -> str:
    """A queue's name says what a worker must be able to do to listen to it."""
    # Every worker has IREE, and one that serves a level of XLA's serves those below it.
    levels = [isa_of(part) for part in target.parts if part.backend == "xla"]
    ability = _xla_queue(max(levels, key=LEVELS.index)) if levels else "iree"
    return f"{ability}@{toolchain}" if toolchain else ability


@cache
def local_builders() -> dict[str, str]:
    """From each queue that this installation can serve to the builder id of its results."""
    compilers = installed_compilers()
    software = [compilers.toolchain, compilers.fingerprint]
    # XLA's code may use any feature of the CPU that built it.
    xla = digest_of([*software, host_architecture(), sorted(host_features() or ())])[:32]
    builders = {"iree": digest_of(software)[:32]} | {_xla_queue(i): xla for i in local_levels()}
    return builders | {f"{queue}@{compilers.toolchain}": id_ for queue, id_ in builders.items()}


def builder_of(target: Target) -> str:
    return local_builders()[queue_for(target, None)]


def _xla_queue(isa: Isa) -> str:
    return f"xla/{isa.architecture}-{isa.feature}"
