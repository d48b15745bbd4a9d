"""A page of tags against the registry's size, and a token's share of a hit. Fails past a goal."""

import http.client
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from tensorkiln import Client
from tensorkiln.tags.catalogue import BUILT_IN
from tests.support.programs import MLP
from tests.support.server import TARGET, Server

FEW, MANY, PAGE = 100, 10_000, 100
PAGE_ROUNDS, HIT_ROUNDS = 3, 3000
# Two servers never time quite alike, so "no more" allows as much as the goal for tokens does.
GOAL = 1.1


def timer(server, method, body=None, headers=()):
    """A function that gives the seconds that one request takes, on a connection kept open."""
    connection = http.client.HTTPConnection(server.url.removeprefix("http://"))

    def seconds(path):
        started = time.perf_counter()
        connection.request(method, path, body, dict(headers))
        response = connection.getresponse()
        response.read()
        assert response.status == 200, response.status
        return time.perf_counter() - started

    return seconds


def hold_tags(server, count):
    """Replace the built-in tags, so that every page holds the same kind of config."""
    names = [f"fleet/gpu-{number:05}" for number in range(count)]
    with Client(server.url, timeout=300) as client:
        for name in BUILT_IN.keys() - {TARGET}:
            client.delete_tag(name)
        client.import_tags(dict.fromkeys(names, BUILT_IN["nvidia/nvidia-t4"]))
    return names


def page_times(small, large):
    """Medians: of the only page of a few tags, and of every page of many. They take turns."""
    hold_tags(small, FEW)
    cursors = ["!", *hold_tags(large, MANY)[PAGE - 1 : -1 : PAGE]]
    few, many, path = timer(small, "GET"), timer(large, "GET"), f"/v1/tags?limit={PAGE}&cursor="
    pairs = [(few(f"{path}!"), many(path + cursor)) for cursor in cursors * PAGE_ROUNDS]
    return map(median, zip(*pairs, strict=True))


def hit_times(open_server, closed_server):
    """Medians: with no token, and with one whose project has a rate limit. They take turns."""
    with Client(closed_server.url) as client:
        client.limit_project("default", requests_per_second=1e6)
        holder = {"Authorization": f"Bearer {client.create_token('compile').secret}"}
    without = timer(open_server, "POST", MLP.read_bytes())
    with_token = timer(closed_server, "POST", MLP.read_bytes(), holder)
    path = f"/v1/compile?target={TARGET}"
    pairs = [(without(path), with_token(path)) for _ in range(1 + HIT_ROUNDS)]
    return map(median, zip(*pairs[1:], strict=True))


def main():
    with ExitStack() as stack:
        folders = [stack.enter_context(tempfile.TemporaryDirectory()) for _ in range(2)]
        first, second = (stack.enter_context(Server(Path(each), workers=1)) for each in folders)
        rows = {
            f"A page of {PAGE}, from {FEW} tags and from {MANY:,}": tuple(
                page_times(first, second)
            ),
            "A cache hit, without a token and with one": tuple(hit_times(first, second)),
        }
    print("| Request | Baseline | Measured | Ratio |\n|---|---|---|---|")
    for name, (baseline, measured) in rows.items():
        times = f"{baseline * 1e3:.2f} ms | {measured * 1e3:.2f} ms"
        print(f"| {name} | {times} | {measured / baseline:.2f} |")
    return 0 if all(measured / baseline < GOAL for baseline, measured in rows.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
