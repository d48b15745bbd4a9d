"""kiln split-rules"""

import argparse

from tensorkiln.cli.terminal import print_json, print_table, with_client
from tensorkiln.client.synchronous import Client


def define(parser: argparse.ArgumentParser) -> None:
    with_client(parser, _list)


def _list(client: Client, arguments: argparse.Namespace) -> None:
    rules = client.list_split_rules()
    if arguments.json:
        return print_json(rules)
    return print_table(
        ["operator", "type", "depthwise", "modes"],
        (
            [r.operator, r.element_type, "yes" if r.depthwise else "no", " ".join(r.modes)]
            for r in rules
        ),
    )
