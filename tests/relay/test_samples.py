"""Text that TVM printed, or that its tests hold. It lies beside the project, if at all."""

import os
import re
from pathlib import Path

import pytest

from tensorkiln import relay

SHARED = Path(os.environ.get("KILN_SHARED", Path(__file__).parents[3] / "shared"))
FILES = sorted(SHARED.rglob("*.relay"))
STATEMENT = re.compile(r"^\s*(?:%\d+ = )?(?=[\w%@].*/\* ty=((?:(?!/\*).)*?)(?: span=\S*)? \*/;?$)")

pytestmark = [
    pytest.mark.may_skip,
    pytest.mark.skipif(not FILES, reason=f"no Relay samples in {SHARED}"),
]


def test_each_prints_back():
    for path in FILES:
        module = relay.parse(path.read_text(), path.name)
        assert relay.parse(module.astext()) == module, path


def test_our_types_agree_with_the_printed_ones():
    compared = 0
    for path in FILES:
        text = path.read_text()
        if "ty=" not in text or ("meta[" in text and "#[metadata]" not in text):
            continue
        types = relay.infer_types(relay.parse(text, path.name))
        results = (node for node in types if isinstance(node, relay.Call | relay.TupleGetItem))
        by_place = {node.span[1:]: node for node in results}
        for number, line in enumerate(text.splitlines(), 1):
            if found := STATEMENT.match(line):
                if line.lstrip().startswith("def "):
                    continue
                assert str(types[by_place[number, found.end() + 1]]) == found[1], (path, number)
                compared += 1
    assert compared > 50
