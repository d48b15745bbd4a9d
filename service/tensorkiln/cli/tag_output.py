"""Tags, differences and plans, as `kiln tags` prints them."""

import json

from tensorkiln.cli.terminal import print_json, print_table
from tensorkiln.schema.documents import write_yaml
from tensorkiln.schema.tag import Difference, Tag, TagChange


def print_tag(tag: Tag, as_json: bool) -> None:
    """Its remarks are comments, so that the output is a config that can be registered."""
    if as_json:
        return print_json(tag)
    remarks = [
        f"{tag.name}@{tag.revision}, by {tag.author} at {tag.created_at:%Y-%m-%d %H:%M} UTC",
        tag.alias and f"alias of {tag.alias}",
        tag.deprecated and f"deprecated: {tag.deprecated}",
        *_remarks(tag),
    ]
    for remark in filter(None, remarks):
        print(f"# {remark}")
    return print(write_yaml(tag.config), end="")


def print_revisions(tags: list[Tag], as_json: bool) -> None:
    if as_json:
        return print_json(tags)
    return print_table(
        ["tag", "utc", "author", "config"],
        (
            [f"{t.name}@{t.revision}", f"{t.created_at:%Y-%m-%d %H:%M}", t.author, _definition(t)]
            for t in tags
        ),
    )


def print_differences(differences: list[Difference]) -> None:
    for each in differences:
        remark = "" if each.has_effect else "  # no effect on what is built"
        for sign, value in (("-", each.before), ("+", each.after)):
            if value is not None:
                print(f"{sign} {each.key}: {json.dumps(value)}{remark}")


def print_plan(changes: list[TagChange], as_json: bool) -> None:
    if as_json:
        return print_json(changes)
    made = [change for change in changes if change.action != "none"]
    for change in made:
        print(f"{change.action} {change.name}")
        print_differences(change.differences)
        for remark in _remarks(change):
            print(f"  {remark}")
        if change.aliases:
            print(f"  aliases that change with it: {', '.join(change.aliases)}")
        if change.action != "create":
            fate = "lose their tag" if change.action == "delete" else "be rebuilt"
            print(f"  recently used programs that would {fate}: {change.rebuild_count}")
        for rebuild in change.rebuilds:
            print(f"    {rebuild.source} ({rebuild.sha256[:12]}, {rebuild.seconds:.1f} s)")
    return print(f"dry run: {len(made)} of {len(changes)} would change, and nothing was stored")


def _remarks(about: Tag | TagChange) -> list[str]:
    unused = [f"kept, with no effect: {', '.join(about.unused_keys)}"] if about.unused_keys else []
    return [*about.notes, *unused]


def _definition(tag: Tag) -> str:
    if tag.config is None:
        return "deleted"
    text = f"-> {tag.alias}" if tag.alias else json.dumps(tag.config)
    return f"{text} (deprecated)" if tag.deprecated else text
