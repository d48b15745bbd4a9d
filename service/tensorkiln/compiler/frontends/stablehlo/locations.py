"""Removing the locations that an exporter wrote, so that MLIR records the uploaded text's own."""

import re

STRING = r'"[^"\\\n]*+(?:\\.[^"\\\n]*+)*+"'
_OPENING = re.compile(rf"{STRING}|//[^\n]*|(?P<loc>(?:#[\w.$]+\s*=\s*|(?<![\w.$@%#!^-]))loc\()")
_BRACKET = re.compile(rf"{STRING}|[()]")


def blank_locations(text: str) -> str:
    """Overwrite each `loc(...)` and location alias with spaces, so that nothing else moves."""
    if "loc(" not in text:
        return text
    pieces, kept_to, cursor = [], 0, 0
    while opening := _OPENING.search(text, cursor):
        cursor = opening.end()
        if opening["loc"]:
            end = _closing(text, cursor)
            if end is None:
                break
            lines = text[opening.start() : end].split("\n")
            pieces += [text[kept_to : opening.start()], "\n".join(" " * len(x) for x in lines)]
            kept_to = cursor = end
    return "".join([*pieces, text[kept_to:]])


def _closing(text: str, start: int) -> int | None:
    depth = 1
    for bracket in _BRACKET.finditer(text, start):
        depth += {"(": 1, ")": -1}.get(bracket[0], 0)
        if depth == 0:
            return bracket.end()
    return None
