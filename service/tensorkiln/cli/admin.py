"""kiln admin"""

import argparse
import sys
from collections.abc import Callable

from tensorkiln.cli.settings import add_settings, configured
from tensorkiln.cli.storage import define_storage_commands
from tensorkiln.cli.tokens import add_token_flags, print_tokens
from tensorkiln.errors import ArgumentError
from tensorkiln.schema.access import TokenRequest
from tensorkiln.schema.problem import Fault, validated
from tensorkiln.store.storage import Storage
from tensorkiln.store.tables import tag_revisions
from tensorkiln.store.tokens import Tokens

_ACTOR = "kiln admin"
_Action = Callable[[Tokens, argparse.Namespace], None]


def define(parser: argparse.ArgumentParser) -> None:
    subjects = parser.add_subparsers(metavar="SUBJECT", required=True)
    token = subjects.add_parser("token", help="access tokens")
    actions = token.add_subparsers(metavar="ACTION", required=True)

    def add(name: str, action: _Action) -> argparse.ArgumentParser:
        command = actions.add_parser(name, help=action.__doc__)
        add_settings(command, ["data_dir", "database_url"])
        command.set_defaults(run=lambda arguments: _run(action, arguments))
        return command

    add_token_flags(add("create", _create))
    add("list", _list)
    add("revoke", _revoke).add_argument("id")
    define_storage_commands(subjects.add_parser)


def _run(action: _Action, arguments: argparse.Namespace) -> None:
    with configured(arguments) as settings:
        storage = Storage(settings)
        print(f"kiln: using {storage.database.url}", file=sys.stderr)
        # Only a server adds the built-in tags.
        if not storage.database.read(tag_revisions.select().limit(1)):
            print(
                "kiln: warning: no server has run on this database; if one is running, "
                "it is unaffected: pass its --data-dir or --database-url",
                file=sys.stderr,
            )
        try:
            action(Tokens(storage), arguments)
        except Fault as error:
            raise ArgumentError(str(error)) from None


def _create(tokens: Tokens, arguments: argparse.Namespace) -> None:
    """print a new token; it cannot be shown again"""
    fields = {name: getattr(arguments, name) for name in TokenRequest.model_fields}
    print(tokens.create(validated(TokenRequest, fields, "the token"), _ACTOR).secret)


def _list(tokens: Tokens, arguments: argparse.Namespace) -> None:
    """list every token, without its secret"""
    print_tokens(tokens.page(None, None))


def _revoke(tokens: Tokens, arguments: argparse.Namespace) -> None:
    """revoke a token by its id"""
    tokens.revoke(arguments.id, _ACTOR)
