"""The optimisations that a build may add to the defaults. A recipe is a list of their names."""

from collections.abc import Callable
from dataclasses import dataclass

from tensorkiln.compiler.backends.iree.passes.less_fusion import (
    fuse_nothing,
    fuse_only_simple_operations,
)
from tensorkiln.compiler.backends.iree.passes.structure.unroll import (
    has_short_loop,
    unroll_short_loops,
)
from tensorkiln.compiler.mlir import operations
from tensorkiln.compiler.passes.shared import Pass, run_passes
from tensorkiln.compiler.program import Program

Recipe = tuple[str, ...]


@dataclass(frozen=True)
class Option:
    flags: tuple[str, ...] = ()
    """They come after the defaults, and a later flag wins."""
    rewrite: Pass | None = None
    suits: Callable[[Program], bool] = lambda _: True
    architectures: tuple[str, ...] | None = None
    """None for every CPU."""
    suits_gpus: bool = False


def _has(*names: str) -> Callable[[Program], bool]:
    return lambda program: bool(operations(program.module, *names))


# In the order that tuning tries them, each on top of those that won before it.
TUNED = {
    "unroll": Option(rewrite=unroll_short_loops, suits=has_short_loop, suits_gpus=True),
    "im2col": Option(
        ("--iree-global-opt-use-im2col-for-convs",), suits=_has("stablehlo.convolution")
    ),
    "data-tiling": Option(
        ("--iree-opt-data-tiling", "--iree-llvmcpu-link-ukernel-bitcode=true"),
        suits=_has("stablehlo.convolution", "stablehlo.dot_general", "stablehlo.dot"),
        architectures=("x86_64", "aarch64"),  # IREE has microkernels for these
    ),
    "O3": Option(("--iree-opt-level=O3", "--iree-opt-strip-assertions=false"), suits_gpus=True),
    "one-thread": Option(("--iree-llvmcpu-disable-distribution",)),
}
_LESS_FUSION = {
    "little-fusion": Option(rewrite=fuse_only_simple_operations),
    "no-fusion": Option(rewrite=fuse_nothing),
}
# LLVM's lowering of them recurses without end on some small batched products.
_NO_BUFFER_INSTRUCTIONS = Option(("--iree-rocdl-enable-buffer-instructions=false",))
_FAST = Option(("--opt-bisect-limit=0", "--opt-bisect-verbose=false"))
_ALL = {**TUNED, **_LESS_FUSION, "no-buffer-instructions": _NO_BUFFER_INSTRUCTIONS, "fast": _FAST}


def concessions(driver: str) -> dict[Recipe, str]:
    """What to try in turn when IREE rejects a program, and how a note describes each."""
    own = {"no-buffer-instructions": "without buffer instructions"} if driver == "hip" else {}
    described = own | dict.fromkeys(_LESS_FUSION, "with less fusion")
    return {(name,): words for name, words in described.items()}


def candidates(program: Program, architecture: str | None) -> list[str]:
    """A GPU has no `architecture`."""
    return [
        name
        for name, option in TUNED.items()
        if (architecture or option.suits_gpus)
        and architecture in (option.architectures or [architecture])
        and option.suits(program)
    ]


def flags_of(recipe: Recipe) -> list[str]:
    return [flag for name in recipe for flag in _ALL[name].flags]


def rewritten(program: Program, recipe: Recipe) -> Program:
    if rewrites := [rewrite for name in recipe if (rewrite := _ALL[name].rewrite)]:
        program = program.copy()
        run_passes(program, rewrites)
    return program
