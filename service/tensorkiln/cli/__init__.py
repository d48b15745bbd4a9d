"""The `kiln` command. Each subcommand is a module with `define` and is imported only to run."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from tensorkiln import __version__
from tensorkiln.cli.failures import report
from tensorkiln.errors import KilnError

COMMANDS = {
    "compile": "compile a program for a target",
    "run": "run an artifact on .npy inputs",
    "inspect": "show what an artifact holds and needs",
    "tags": "list and manage target tags",
    "jobs": "list, follow and cancel jobs",
    "split-rules": "list the operators that a composite target can split",
    "tokens": "make, list and revoke access tokens",
    "projects": "list projects and set their limits",
    "audit": "list what admins have changed",
    "serve": "run the API, with compile slots",
    "worker": "run compile slots alone",
    "admin": "manage a service's stored state directly",
}


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    parser = argparse.ArgumentParser(
        prog="kiln", description="Compile machine-learning programs with TensorKiln."
    )
    parser.add_argument("--version", action="version", version=f"kiln {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    try:
        for name, summary in COMMANDS.items():
            command = commands.add_parser(
                name, help=summary, description=summary, allow_abbrev=False
            )
            if list(arguments[:1]) == [name]:
                import_module(f"tensorkiln.cli.{name.replace('-', '_')}").define(command)
        parsed = parser.parse_args(arguments)
        parsed.run(parsed)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (KilnError, OSError, ModuleNotFoundError, KeyboardInterrupt) as error:
        return report(error, as_json="--json" in arguments)
    return 0
