"""How two revisions differ."""

from typing import Any

from tensorkiln.schema.tag import Difference, Tag


def differences(before: Tag | None, after: Tag | None) -> list[Difference]:
    old, new = _fields(before), _fields(after)
    old_effect, new_effect = _effect(before), _effect(after)
    return [
        Difference(
            key=key,
            before=old.get(key),
            after=new.get(key),
            has_effect=old_effect.get(key) != new_effect.get(key),
        )
        for key in old | new
        if old.get(key) != new.get(key)
    ]


def _effect(tag: Tag | None) -> dict[str, Any]:
    return tag.target.effective.config if tag and tag.config else {}


def _fields(tag: Tag | None) -> dict[str, Any]:
    if tag is None:
        return {}
    return {"alias": tag.alias, "deprecated": tag.deprecated} | _dotted(tag.config or {})


def _dotted(config: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in config.items():
        name = f"{prefix}{key}"
        flat |= _dotted(value, f"{name}.") if isinstance(value, dict) else {name: value}
    return flat
