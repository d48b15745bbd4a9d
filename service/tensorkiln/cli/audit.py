"""kiln audit"""

import argparse
import json

from tensorkiln.cli.terminal import print_json, print_table, with_client
from tensorkiln.client.synchronous import Client


def define(parser: argparse.ArgumentParser) -> None:
    with_client(parser, _list).add_argument("--limit", type=int, default=100)


def _list(client: Client, arguments: argparse.Namespace) -> None:
    events = client.audit_log(limit=arguments.limit)
    if arguments.json:
        return print_json(events)
    return print_table(
        ["utc", "actor", "action", "subject", "detail"],
        (
            [f"{e.at:%Y-%m-%d %H:%M:%S}", e.actor, e.action, e.subject, json.dumps(e.detail)]
            for e in events
        ),
    )
