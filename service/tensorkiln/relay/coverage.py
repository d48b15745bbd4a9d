"""Whether a match's arms cover every value."""

from collections.abc import Mapping, Sequence

from tensorkiln.relay.syntax import Destructure, Pattern, TypeDefinition


def uncovered(
    rows: Sequence[Sequence[Pattern]], width: int, owners: Mapping[str, TypeDefinition]
) -> list[str] | None:
    """Values, one for each column, that no row of well-typed patterns matches."""
    if not rows:
        return ["_"] * width
    if any(not any(isinstance(pattern, Destructure) for pattern in row) for row in rows):
        return None
    head = next((row[0] for row in rows if isinstance(row[0], Destructure)), None)
    if head is None:
        rest = uncovered([row[1:] for row in rows], width - 1, owners)
        return None if rest is None else ["_", *rest]
    forms: dict[str | None, int] = {None: len(head.fields)}
    if head.constructor:
        forms = {name: len(f) for name, f in owners[head.constructor].constructors.items()}
    for name, count in forms.items():
        opened = [
            [*(row[0].fields if isinstance(row[0], Destructure) else [None] * count), *row[1:]]
            for row in rows
            if not isinstance(row[0], Destructure) or row[0].constructor == name
        ]
        if (found := uncovered(opened, width - 1 + count, owners)) is not None:
            fields = f"({', '.join(found[:count])})" if count or not name else ""
            return [f"{name or ''}{fields}", *found[count:]]
    return None
