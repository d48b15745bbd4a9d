"""Hits under load against a bare FastAPI route, and `kiln compile` against importing httpx.

It needs wrk, which is Debian's package of that name.
"""

import compileall
import re
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median

import httpx

from benchmarks.measuring import ROUNDS, TARGET, heading, row, seconds, service, verdict
from benchmarks.programs import transformer_block
from tests.support.programs import ROOT, slow
from tests.support.server import eventually
from tests.support.services import free_port

STARTS = 15
BARE = """
import pathlib, sys, fastapi, uvicorn
app, content = fastapi.FastAPI(), pathlib.Path(sys.argv[1]).read_bytes()

@app.post("/v1/compile")
async def answer():
    return fastapi.Response(content)

uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[2]), log_level="warning")
"""
SCRIPT = """
wrk.method, wrk.body = "POST", io.open("program.mlir"):read("*a")
function done(summary, latency)
  print("result", summary.requests, summary.duration, latency:percentile(99))
end
"""


@contextmanager
def bare_server(artifact):
    url = f"http://127.0.0.1:{(port := free_port())}"

    def answers():
        with suppress(httpx.TransportError):
            return httpx.post(f"{url}/v1/compile", trust_env=False).is_success

    with subprocess.Popen([sys.executable, "-c", BARE, artifact, str(port)]) as process:
        try:
            eventually(answers)
            yield url
        finally:
            process.terminate()


def under_load(folder, *urls):
    """For each server, the median of its replies a second and of its p99 in milliseconds."""

    def once(url):
        command = ["wrk", "-t1", "-c16", "-d4s", "-spost.lua", f"{url}/v1/compile?target={TARGET}"]
        said = subprocess.check_output(command, cwd=folder, text=True)
        assert "Non-2xx" not in said, said
        replies, microseconds, p99 = map(int, re.search(r"result(.*)", said)[1].split())
        return replies / microseconds * 1e6, p99 / 1000

    rounds = [list(map(once, urls)) for _ in range(ROUNDS)]
    return [[median(each[n][i] for each in rounds) for i in (0, 1)] for n in range(len(urls))]


def starts(server):
    """Median seconds for the command on a hit, and for Python importing httpx."""
    compileall.compile_dir(ROOT / "service", quiet=1)  # as an installer does
    kiln = [Path(sys.executable).with_name("kiln"), "compile", "program.mlir", "-t", TARGET]
    commands = (
        [*kiln, "--url", server.url, "-o", "out.vmfb"],
        [sys.executable, "-c", "import httpx"],
    )
    rounds = [
        [seconds(subprocess.run, command, cwd=server.folder, check=True) for command in commands]
        for _ in range(STARTS)
    ]
    return map(median, zip(*rounds, strict=True))


def main():
    with service() as server:
        (server.folder / "post.lua").write_text(SCRIPT)
        (server.folder / "program.mlir").write_text(text := transformer_block().lowered().as_text())
        (artifact := server.folder / "program.vmfb").write_bytes(server.post(text, "miss"))
        command, importing = starts(server)
        with bare_server(artifact) as bare:
            idle = under_load(server.folder, server.url, bare)
            jobs = [server.submit(slow()) for _ in range(20)]
            eventually(lambda: len(server.sandboxed()) == 2)
            busy = under_load(server.folder, server.url, bare)
            assert server.job(jobs[-1])["state"] == "queued"
    heading("Workers", "Hits a second", "Bare", "Ratio", "p99", "Bare", "Ratio")
    for name, ((rate, p99), (bare_rate, bare_p99)) in {"Idle": idle, "Busy": busy}.items():
        rates = f"{rate:,.0f}", f"{bare_rate:,.0f}", rate / bare_rate
        row(name, *rates, f"{p99:.1f} ms", f"{bare_p99:.1f} ms", p99 / bare_p99)
    times = f"{command * 1000:.0f} ms against {importing * 1000:.0f} ms"
    return verdict(
        {
            "half of the bare route's rate": idle[0][0] >= idle[1][0] / 2,
            "p99 under 3 times the bare route's, while busy": busy[0][1] < 3 * busy[1][1],
            f"the command within 1.5 times importing httpx: {times}": command <= 1.5 * importing,
        }
    )


if __name__ == "__main__":
    sys.exit(main())
