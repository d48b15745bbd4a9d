"""The actions of `kiln tags` that change something. Each takes `--dry-run`."""

import argparse
from collections.abc import Callable

from tensorkiln.cli.tag_output import print_plan, print_revisions, print_tag
from tensorkiln.cli.terminal import Action, print_json, read_config, read_file
from tensorkiln.client import administration as edits
from tensorkiln.client.exchange import Call
from tensorkiln.client.synchronous import Client
from tensorkiln.errors import ArgumentError
from tensorkiln.schema.problem import Fault, validated
from tensorkiln.schema.tag import Tag, TagFile


def define(add: Callable[[str, Action], argparse.ArgumentParser]) -> None:
    register, alias = add("register", _register), add("alias", _alias)
    deprecate, rollback = add("deprecate", _deprecate), add("rollback", _roll_back)
    delete, import_ = add("delete", _delete), add("import", _import)
    for command in (register, alias, deprecate, rollback, delete):
        command.add_argument("name")
        command.add_argument(
            "--if-revision", type=int, metavar="N", help="only while the tag is at this revision"
        )
    register.add_argument(
        "config", help="JSON, a TVM target string, a JSON or YAML file, or - for stdin"
    )
    alias.add_argument("to", help="a tag to follow, or TAG@REVISION")
    advice = deprecate.add_mutually_exclusive_group(required=True)
    advice.add_argument("advice", nargs="?", help="what to use instead")
    advice.add_argument("--undo", action="store_true", help="lift the warning")
    rollback.add_argument("revision", type=int)
    import_.add_argument("file", help="as `kiln tags export` writes it, or - for stdin")
    for command in (register, alias, import_):
        command.add_argument("--override", action="store_true", help="replace an existing tag")
    for command in (register, alias, deprecate, rollback, delete, import_):
        command.add_argument(
            "--dry-run", action="store_true", help="show what would change and be rebuilt"
        )
    for command in (register, rollback, import_):
        command.add_argument(
            "--timeout", type=float, metavar="SECONDS", help="give up on the trial compile"
        )
    for command in (alias, deprecate, delete):
        command.set_defaults(timeout=None)


def _register(client: Client, given: argparse.Namespace) -> None:
    """validate a config and store it under a name"""
    config = read_config(given.config)
    call = edits.registration(given.name, given.override, given.if_revision, config=config)
    _edit(client, call, given)


def _alias(client: Client, given: argparse.Namespace) -> None:
    """point a name at another tag"""
    call = edits.registration(given.name, given.override, given.if_revision, alias=given.to)
    _edit(client, call, given)


def _deprecate(client: Client, given: argparse.Namespace) -> None:
    """have each compile for a tag warn"""
    _edit(client, edits.deprecation(given.name, given.advice, given.if_revision), given)


def _roll_back(client: Client, given: argparse.Namespace) -> None:
    """make a new revision that is a copy of an earlier one"""
    _edit(client, edits.rollback(given.name, given.revision, given.if_revision), given)


def _delete(client: Client, given: argparse.Namespace) -> None:
    """delete a tag; pins to its revisions keep working"""
    if given.dry_run:
        _plan(client, edits.deletion(given.name, given.if_revision), given)
        return
    client.delete_tag(given.name, if_revision=given.if_revision)
    if given.json:
        print_json({"deleted": given.name})


def _import(client: Client, given: argparse.Namespace) -> None:
    """register every tag in a file, or none"""
    document = read_file(given.file)
    try:
        validated(TagFile, document, given.file)
    except Fault as error:
        raise ArgumentError(str(error)) from None
    if given.dry_run:
        _plan(client, edits.importation(document["tags"], given.override), given)
    else:
        tags = client.import_tags(document["tags"], given.override, timeout=given.timeout)
        print_revisions(tags, given.json)


def _edit(client: Client, call: Call, given: argparse.Namespace) -> None:
    if given.dry_run:
        _plan(client, call, given)
    else:
        print_tag(client._run(client._protocol.edit(Tag, call, given.timeout)), given.json)


def _plan(client: Client, call: Call, given: argparse.Namespace) -> None:
    print_plan(client._run(client._protocol.plan(call, given.timeout)).changes, given.json)
