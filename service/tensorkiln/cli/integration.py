"""kiln integration"""

import argparse

from tensorkiln.integrations import FILES


def define(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("system", choices=FILES)
    parser.set_defaults(run=lambda arguments: print(FILES[arguments.system]))
