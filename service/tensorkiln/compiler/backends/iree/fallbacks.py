"""Trying one way of compiling after another, until IREE takes the program."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from jaxlib.mlir import ir

from tensorkiln.compiler.backends.iree import driver, recipes
from tensorkiln.compiler.backends.iree.builder import Builder, Built
from tensorkiln.compiler.backends.iree.device import Device
from tensorkiln.compiler.backends.iree.recipes import Recipe
from tensorkiln.compiler.forks import ForkFailed, result_in_fork
from tensorkiln.compiler.mlir import canonical_text, foreign_dialects, operations, position
from tensorkiln.compiler.program import Program
from tensorkiln.compiler.source import Position, note, unsupported

_Build = Callable[[Recipe, float | None], Built]
_OTHERWISE = "for a CPU, a target with the XLA back end (xla/x86-64-avx2) may take it"


@dataclass(frozen=True)
class Compiled:
    built: Built
    recipe: Recipe
    """The one that worked."""


def compile_with_fallbacks(
    program: Program,
    builder: Builder,
    recipe: Recipe,
    seconds: float | None,
    flags: Sequence[str] = (),
) -> Compiled:
    """By `recipe` within `seconds`, then with the defaults, then with each concession.

    Further `flags` rule out the cache, since they ask for files beside the module.
    """
    device = replace(builder.device, flags=[*builder.device.flags, *flags])
    whole = partial(_compile_whole, program, device)
    usual = whole if flags else partial(builder.build, program)
    if recipe:
        try:
            return Compiled(usual(recipe, seconds), recipe)
        except ForkFailed as failure:
            why = f"since building with {', '.join(recipe)} failed: {failure}"
            program.notes.append(note(f"built with the defaults, {why}"))
    try:
        return Compiled(usual((), None), ())
    except ForkFailed as failure:
        cause = str(failure)
    concessions = recipes.concessions(device.driver)
    attempts: list[tuple[_Build, Recipe]] = [(usual, each) for each in concessions]
    if usual is not whole:  # a template can fail by itself, as when IREE drops a weight
        attempts = [(whole, ()), *attempts, (whole, ("no-fusion",))]
    for build, attempt in attempts:
        with suppress(ForkFailed):
            built = build(attempt, None)
            if build is not usual:
                print(f"compiled in one piece, without the kernel cache: {cause}", flush=True)
            if attempt:
                slower = f"compiled {concessions[attempt]}, so it may run slower"
                program.notes.append(note(f"{slower}; IREE rejected it at first: {cause}"))
            return Compiled(built, attempt)
    return Compiled(Built([_compile_here(program, device)]), ())


def _compile_whole(
    program: Program, device: Device, recipe: Recipe, seconds: float | None
) -> Built:
    """As IREE's own command would, with no cache."""

    def work() -> bytes:
        driver.set_process_flags([*device.flags, *recipes.flags_of(recipe)])
        text = canonical_text(recipes.rewritten(program, recipe).module)
        return driver.compile_module(text, [], device)

    return Built([memoryview(result_in_fork(work, seconds))])


def _compile_here(program: Program, device: Device) -> memoryview:
    """Not in a fork, so that a refusal has its line, and the worker sees a crash for what it is."""
    text = canonical_text(program.module)
    try:
        return memoryview(driver.compile_module(text, device.flags, device))
    except driver.IreeRefusal as refusal:
        at = _origin(program.module, text, refusal.place)
        raise unsupported(f"IREE cannot compile this: {refusal}", at, _OTHERWISE) from None


def _origin(module: ir.Module, text: str, place: tuple[int, int] | None) -> Position | None:
    """Trace a place in the text that IREE was given back to the uploaded text."""
    if place is None:
        return None
    with foreign_dialects():
        reread = ir.Module.parse(text)
    for original, printed in zip(operations(module), operations(reread), strict=True):
        if (at := position(printed.location)) and (at.line, at.column) == place:
            return position(original.location)
    return None
