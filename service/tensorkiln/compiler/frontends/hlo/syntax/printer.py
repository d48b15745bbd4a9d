"""A tree as text, and the way back from a place in that text to the uploaded one."""

from collections.abc import Iterator
from functools import lru_cache

from tensorkiln.compiler.frontends.hlo.syntax.parser import CALLEE_LISTS
from tensorkiln.compiler.frontends.hlo.syntax.shapes import UNSTATED, Shape, listed
from tensorkiln.compiler.frontends.hlo.syntax.tree import Instruction, Literal, Module, Values
from tensorkiln.compiler.source import Position

_Piece = tuple[str, Position | Values]
"""Some text, and the place that it stands for or the values that it repeats exactly."""


def print_module(module: Module) -> str:
    return "".join([text for text, _ in _pieces(module)])


def origin(module: Module, line: int, column: int) -> Position:
    """The place in the uploaded text behind a place in `print_module`'s."""
    start = (1, 1)
    for text, source in _pieces(module):
        lines = text.count("\n")
        end = (start[0] + lines, len(text) - text.rfind("\n") if lines else start[1] + len(text))
        if (line, column) < end:
            if not isinstance(source, Values):
                return source
            file, first_line, first_column = source.at
            if line == start[0]:
                return Position(file, first_line, first_column + column - start[1])
            return Position(file, first_line + line - start[0], column)
        start = end
    return module.entry.at


def _pieces(module: Module) -> Iterator[_Piece]:
    yield f"HloModule {module.name}{_attributes(module.attributes)}\n", module.entry.at
    for computation in module.computations:
        entry = "ENTRY " if computation is module.entry else ""
        yield f"\n{entry}%{computation.name} {{\n", computation.at
        for instruction in computation.instructions:
            yield from _instruction(instruction, instruction is computation.root)
        yield "}\n", computation.at


def _instruction(each: Instruction, is_root: bool) -> Iterator[_Piece]:
    head = f"  {'ROOT ' if is_root else ''}%{each.name} = {_shape(each.shape)}{each.opcode}("
    tail = f"){_attributes(each.attributes)}"
    for key, callees in each.callees.items():
        names = [f"%{callee.name}" for callee in callees]
        tail += f", {key}={listed(names) if key in CALLEE_LISTS else names[0]}"
    if each.literal is not None:
        yield head, each.at
        yield from _literal(each.literal, each.at)
        yield f"{tail}\n", each.at
    elif each.number is not None:
        yield f"{head}{each.number}{tail}\n", each.at
    else:
        operands = ", ".join([f"%{operand.name}" for operand in each.operands])
        yield f"{head}{operands}{tail}\n", each.at


def _literal(literal: Literal, at: Position) -> Iterator[_Piece]:
    if isinstance(literal, Values):
        yield literal.text, literal
        return
    yield "(", at
    for index, item in enumerate(literal):
        yield ", " if index else "", at
        yield from _literal(item, at)
    yield ")", at


@lru_cache(4096)
def _shape(shape: Shape) -> str:
    return "" if shape is UNSTATED else f"{shape.spelled(layouts=True)} "


def _attributes(attributes: dict[str, str]) -> str:
    return "".join([f", {key}={value}" for key, value in attributes.items()])
