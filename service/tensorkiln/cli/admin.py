"""kiln admin"""

import argparse
import re
from typing import get_args

from tensorkiln.cli.settings import add_settings, configured
from tensorkiln.errors import ArgumentError
from tensorkiln.store.storage import Storage
from tensorkiln.store.tokens import DEFAULT_PROJECT, Role, Tokens


def define(parser: argparse.ArgumentParser) -> None:
    subjects = parser.add_subparsers(metavar="SUBJECT", required=True)
    token = subjects.add_parser("token", help="access tokens")
    actions = token.add_subparsers(metavar="ACTION", required=True)
    create = actions.add_parser("create", help="print a new token; it cannot be shown again")
    create.add_argument("--role", required=True, choices=get_args(Role))
    create.add_argument("--project", default=DEFAULT_PROJECT)
    add_settings(create, ["data_dir", "database_url"])
    create.set_defaults(run=_create_token)


def _create_token(arguments: argparse.Namespace) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}", arguments.project):
        raise ArgumentError("a project's name is up to 64 letters, digits and '._-'")
    with configured(arguments) as settings:
        print(Tokens(Storage(settings)).create(arguments.role, arguments.project))
