"""kiln projects"""

import argparse

from tensorkiln.cli.terminal import print_json, print_table, subcommands
from tensorkiln.client.synchronous import Client
from tensorkiln.schema.access import Project


def define(parser: argparse.ArgumentParser) -> None:
    add = subcommands(parser)
    add("list", _list)
    limit = add("limit", _limit)
    limit.add_argument("name")
    limit.add_argument("--max-queued-jobs", type=int, metavar="N")
    limit.add_argument("--requests-per-second", type=float, metavar="N")


def _list(client: Client, given: argparse.Namespace) -> None:
    """list every project that has a token or a limit"""
    projects = client.list_projects()
    return print_json(projects) if given.json else _print(projects)


def _limit(client: Client, given: argparse.Namespace) -> None:
    """replace a project's limits; one that is left out goes back to the server's setting"""
    project = client.limit_project(
        given.name,
        max_queued_jobs=given.max_queued_jobs,
        requests_per_second=given.requests_per_second,
    )
    return print_json(project) if given.json else _print([project])


def _print(projects: list[Project]) -> None:
    print_table(
        ["name", "queued jobs", "requests/s"],
        ([p.name, p.max_queued_jobs or "-", p.requests_per_second or "-"] for p in projects),
    )
