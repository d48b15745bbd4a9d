"""jaxlib's MLIR bindings, with their failures turned into diagnostics."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import arith, chlo, func, mhlo, sdy, stablehlo
from jaxlib.mlir.passmanager import PassManager
from numpy.typing import NDArray

from tensorkiln.compiler.source import Position, invalid
from tensorkiln.schema.diagnostic import source_slot
from tensorkiln.system.jaxlib_private import register_dialects

CONTROL_FLOW = ("stablehlo.while", "stablehlo.if", "stablehlo.case")
SEQUENCES = ("func.func", *CONTROL_FLOW)
"""The operations whose regions hold steps of the program, unlike a reduction's or a sort's."""
_PRINTED_PLACE = re.compile(r'(?<![\w.])(source-\d+|-)"?:(\d+):(\d+)')


@cache
def context() -> ir.Context:
    """The process's one context. It has no threads, so it survives a fork."""
    registry = ir.DialectRegistry()
    register_dialects(registry)
    made = ir.Context()
    made.enable_multithreading(False)
    made.append_dialect_registry(registry)
    made.load_all_available_dialects()
    for dialect in (stablehlo, chlo, sdy):
        dialect.register_dialect(made)
    mhlo.register_mhlo_dialect(made)
    stablehlo.register_stablehlo_passes()
    mhlo.register_mhlo_passes()
    # The bindings cannot register the quant dialect, but this pass loads it.
    with made, ir.Location.unknown():
        run_pipeline(ir.Module.create(), "vhlo-legalize-to-stablehlo")
    return made


@contextmanager
def session() -> Iterator[None]:
    with context(), ir.Location.unknown():
        yield


def position(location: ir.Location) -> Position | None:
    """The place in the uploaded text that a location stands for.

    Front ends write a place as a file location or, where a tool carries only names through, as a
    name of the form `source-0:LINE:COLUMN`.
    """
    location = ir.Location.from_attr(location.attr)  # a diagnostic's comes as the base class
    if isinstance(location, ir.FileLineColLoc):
        file = source_slot(0) if location.filename == "-" else location.filename
        is_ours = file.startswith("source-") and location.start_line > 0
        return Position(file, location.start_line, location.start_col) if is_ours else None
    if isinstance(location, ir.NameLoc):
        file, *numbers = location.name_str.split(":")
        if file.startswith("source-") and len(numbers) == 2 and all(map(str.isdecimal, numbers)):
            return Position(file, *map(int, numbers))
        return position(location.child_loc)
    if isinstance(location, ir.CallSiteLoc):
        return position(location.callee) or position(location.caller)
    if isinstance(location, ir.FusedLoc):
        return next(filter(None, map(position, location.locations)), None)
    return None


@contextmanager
def diagnosed() -> Iterator[None]:
    """Blame the program for what MLIR's parser, verifier or passes refuse."""
    try:
        yield
    except ir.MLIRError as error:
        if not error.error_diagnostics:
            raise invalid(error.message) from None
        first = error.error_diagnostics[0]
        raise invalid(first.message, position(first.location)) from None


def run_pipeline(module: ir.Module, pipeline: str) -> None:
    """Run MLIR's own passes, given in its textual syntax."""
    with diagnosed(), foreign_dialects():
        PassManager.parse(f"builtin.module({pipeline})").run(module.operation)


def operations(root: ir.Module | ir.OpView, *names: str) -> list[ir.OpView]:
    """The operations under `root`, inner ones first; with `names`, only those.

    An operation's hash follows its operands and attributes, so a set loses one that is changed.
    """
    found: list[ir.OpView] = []

    def visit(operation: ir.Operation) -> ir.WalkResult:
        if not names or operation.name in names:
            found.append(operation.opview)
        return ir.WalkResult.ADVANCE

    root.operation.walk(visit)
    return found


def functions(module: ir.Module) -> dict[str, ir.OpView]:
    return {op.sym_name.value: op for op in module.body if op.operation.name == "func.func"}


def replace(op: ir.OpView, values: list[ir.Value]) -> None:
    """Give an operation's users `values` instead, and erase it."""
    for result, value in zip(op.results, values, strict=True):
        result.replace_all_uses_with(value)
    op.operation.erase()


def canonical_text(module: ir.Module) -> str:
    with foreign_dialects():
        return str(module.operation.get_asm(enable_debug_info=False))


def values_under(root: ir.Module | ir.OpView) -> Iterator[ir.Value]:
    """Every result and block argument."""
    for op in operations(root):
        yield from op.results
        for region in op.regions:
            for block in region:
                yield from block.arguments


def inputs_of(op: ir.OpView) -> list[ir.Value]:
    """Its operands, and what its regions use from outside them."""
    if not len(op.regions):
        return list(op.operands)
    nested = operations(op)
    inner = {result for each in nested for result in each.results}
    inner |= {a for each in nested for r in each.regions for b in r.blocks for a in b.arguments}
    return list(dict.fromkeys(v for each in nested for v in each.operands if v not in inner))


def copy_operation(
    op: ir.OpView, block: ir.Block, inputs: Mapping[ir.Value, ir.Value]
) -> ir.OpView:
    """To the end of another function's block, where `inputs` stand for the values that it uses."""
    copy = op.operation.clone(ir.InsertionPoint(block))
    for each in operations(copy):
        for index, operand in enumerate(each.operands):
            if operand in inputs:
                each.operands[index] = inputs[operand]
    return copy


def entries(op: ir.OpView, name: str) -> dict[str, ir.Attribute]:
    """What one of an operation's attributes holds, if it is there and is a dictionary."""
    held, found = op.attributes.get(name), {}
    for item in held if isinstance(held, ir.DictAttr) else ():
        # The bindings have no class for complex values, and `item.attr` would abort on them.
        with suppress(TypeError):
            found[item.name] = held[item.name]
    return found


@contextmanager
def before(op: ir.OpView) -> Iterator[None]:
    """Build in front of an operation, with its location."""
    with diagnosed(), ir.InsertionPoint(op), op.location:
        yield


def zeros(type_: ir.RankedTensorType) -> ir.Value:
    bytes_ = ir.RankedTensorType.get(type_.shape, ir.IntegerType.get_signless(8))
    zero = ir.DenseElementsAttr.get_splat(bytes_, ir.IntegerAttr.get(bytes_.element_type, 0))
    return stablehlo.convert(type_, stablehlo.constant(zero))


@contextmanager
def foreign_dialects() -> Iterator[None]:
    """Let operations that only IREE knows be built and printed."""
    current = ir.Context.current
    was_allowed, current.allow_unregistered_dialects = current.allow_unregistered_dialects, True
    try:
        yield
    finally:
        current.allow_unregistered_dialects = was_allowed


def bits_of(values: ir.DenseElementsAttr) -> NDArray[Any]:
    """As unsigned integers, without a copy. The elements must be real, and whole bytes wide."""
    if str(values.type.element_type) == "bf16":
        # Python's buffer protocol has no code for it, so MLIR folds a bit cast for us.
        integers = ir.RankedTensorType.get(values.type.shape, ir.IntegerType.get_signless(16))
        module = ir.Module.create()
        main = func.FuncOp("main", ([], [integers]), ip=ir.InsertionPoint(module.body))
        with ir.InsertionPoint(main.add_entry_block()):
            func.ReturnOp([arith.bitcast(integers, arith.constant(values.type, values))])
        run_pipeline(module, "canonicalize")
        values = operations(module, "arith.constant")[0].value
    array = np.asarray(values)
    return array.view(f"u{array.itemsize}")


def first_error(text: str) -> tuple[str, Position | None]:
    """The cause and the place in a failure that jaxlib reports as text."""
    at = None
    if place := _PRINTED_PLACE.search(text):
        at = Position(source_slot(0) if place[1] == "-" else place[1], int(place[2]), int(place[3]))
    cause = text.partition("error: ")[2] or re.sub(r"^[A-Z_]+: ", "", text)
    return re.sub(r"^loc\(.*?\): ", "", cause.strip().partition("\n")[0]), at
