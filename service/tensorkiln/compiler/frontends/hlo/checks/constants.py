"""Each constant spells out all its values. XLA takes `{...}`, or one bare number, as zeros."""

import re
from functools import lru_cache

from tensorkiln.compiler.frontends.hlo.syntax.lexer import COMMENT
from tensorkiln.compiler.frontends.hlo.syntax.shapes import Array
from tensorkiln.compiler.frontends.hlo.syntax.tree import Instruction, Module, Values
from tensorkiln.compiler.source import invalid, unsupported
from tensorkiln.schema.problem import Fault

MAX_CONSTANT_BYTES = 2**31 - 2**27
"""For a whole module: it reaches the converter as one protocol buffer, which ends at 2 GiB."""

_GAP = rf"[\s,]*+(?:(?:{COMMENT})[\s,]*+)*+"
_ELEMENT = r"(?:[\w.+-]++(?:\(\w++\))?+|\((?:[^(){}]++|\(\w++\))*+\))"
_ELEMENT_OR_COMMENT = re.compile(rf"{COMMENT}|({_ELEMENT})")


def check_constants(module: Module) -> None:
    total = 0
    for each in module.instructions():
        if not isinstance(values := each.literal, Values):
            continue
        if _spells(values, "..."):
            raise invalid(
                f"the values of {each} were elided ({{...}}) when this text was printed",
                each.at,
                help="print the module with large constants included (XLA_FLAGS="
                "--xla_dump_large_constants=true, or as_hlo_text(print_large_constants=True)), "
                "or pass the value as a parameter",
            )
        array = each.array
        if None in array.dims or array.element in ("token", "s1", "u1"):
            raise each.error(f"cannot have the shape {array}")
        if array.element != "pred" and (_spells(values, "true") or _spells(values, "false")):
            raise each.error(f"is {array}, but true and false are values of pred alone")
        total += array.bytes
        if total > MAX_CONSTANT_BYTES:
            raise unsupported(
                f"{each} is too large: {array} brings the module's constants to {total:,} bytes, "
                f"and the limit is {MAX_CONSTANT_BYTES:,}",
                each.at,
                help="pass the value as a parameter",
            )
        sizes = tuple(array.sizes)
        if 0 in sizes:
            sizes = sizes[: sizes.index(0) + 1]
        if max(sizes, default=0) > len(values.text) or not _nesting(sizes).fullmatch(values.text):
            raise _mismatch(each, array, values)


def _spells(values: Values, word: str) -> bool:
    return word in values.text and word in re.sub(COMMENT, "", values.text)


@lru_cache(1024)
def _nesting(sizes: tuple[int, ...]) -> re.Pattern[str]:
    """Matches just the literals of these sizes, so that `re` does the counting."""
    pattern = _ELEMENT
    for size in reversed(sizes):
        pattern = rf"\{{{_GAP}(?:{pattern}{_GAP}){{{size}}}+\}}"
    return re.compile(pattern)


def _mismatch(constant: Instruction, array: Array, values: Values) -> Fault:
    count = sum(found.lastindex or 0 for found in _ELEMENT_OR_COMMENT.finditer(values.text))
    if count != array.count:
        complaint = f"has {count} value{'' if count == 1 else 's'}, but {array} needs {array.count}"
    else:
        complaint = f"must be numbers in braces that nest as {array} does"
    return invalid(f"{constant} {complaint}", values.at)
