"""kiln tags"""

import argparse
import json
import sys
from pathlib import Path

import yaml

from tensorkiln.atomic import atomic_output
from tensorkiln.cli.terminal import print_json, print_table, read_document, subcommands
from tensorkiln.client.synchronous import Client
from tensorkiln.errors import ArgumentError
from tensorkiln.schema.problem import Fault, validated
from tensorkiln.schema.tag import Tag, TagFile


def define(parser: argparse.ArgumentParser) -> None:
    add = subcommands(parser)
    add("list", _list)
    for name, action in {"show": _show, "delete": _delete, "history": _history}.items():
        add(name, action).add_argument("name")
    register, import_ = add("register", _register), add("import", _import)
    register.add_argument("name")
    register.add_argument("config", help="a JSON object, a JSON or YAML file, or - for stdin")
    import_.add_argument("file", help="as `kiln tags export` writes it, or - for stdin")
    for command in (register, import_):
        command.add_argument("--override", action="store_true", help="replace an existing tag")
    add("export", _export).add_argument("-o", "--output", type=Path, help="a .yaml or .json file")


def _list(client: Client, arguments: argparse.Namespace) -> None:
    """list every tag"""
    targets = client.list_tags()
    if arguments.json:
        return print_json({name: target.config for name, target in targets.items()})
    return print_table(
        ["name", "kind", "backend", "hardware"],
        ([name, t.kind, t.backend, t.mcpu or t.arch or "-"] for name, t in targets.items()),
    )


def _show(client: Client, arguments: argparse.Namespace) -> None:
    """show a tag's config; NAME@3 shows an earlier revision"""
    _print_tag(client.get_tag(arguments.name), arguments.json)


def _register(client: Client, arguments: argparse.Namespace) -> None:
    """validate a config and store it under a name"""
    client.register_tag(arguments.name, read_document(arguments.config), arguments.override)
    _show(client, arguments)


def _delete(client: Client, arguments: argparse.Namespace) -> None:
    """delete a tag; pins to its revisions keep working"""
    client.delete_tag(arguments.name)
    if arguments.json:
        print_json({"deleted": arguments.name})


def _history(client: Client, arguments: argparse.Namespace) -> None:
    """list a tag's revisions, newest first"""
    _print_revisions(client.tag_history(arguments.name), arguments.json)


def _import(client: Client, arguments: argparse.Namespace) -> None:
    """register every tag in a file, or none"""
    try:
        configs = validated(TagFile, read_document(arguments.file), arguments.file).tags
    except Fault as error:
        raise ArgumentError(str(error)) from None
    _print_revisions(client.import_tags(configs, arguments.override), arguments.json)


def _export(client: Client, arguments: argparse.Namespace) -> None:
    """write every tag as YAML or JSON"""
    configs = {name: target.config for name, target in client.list_tags().items()}
    document = {"format_version": 1, "tags": configs}
    if arguments.json or (arguments.output and arguments.output.suffix == ".json"):
        text = json.dumps(document, indent=2) + "\n"
    else:
        text = yaml.safe_dump(document, sort_keys=False)
    if arguments.output:
        with atomic_output(arguments.output) as file:
            file.write(text.encode())
    else:
        sys.stdout.write(text)


def _print_tag(tag: Tag, as_json: bool) -> None:
    if as_json:
        return print_json(tag)
    print(f"# {tag.name}@{tag.revision}, by {tag.author} at {tag.created_at:%Y-%m-%d %H:%M} UTC")
    return print(yaml.safe_dump(tag.config, sort_keys=False), end="")


def _print_revisions(tags: list[Tag], as_json: bool) -> None:
    if as_json:
        return print_json(tags)
    return print_table(
        ["tag", "utc", "author", "config"],
        (
            [
                f"{tag.name}@{tag.revision}",
                f"{tag.created_at:%Y-%m-%d %H:%M}",
                tag.author,
                json.dumps(tag.config) if tag.config else "deleted",
            ]
            for tag in tags
        ),
    )
