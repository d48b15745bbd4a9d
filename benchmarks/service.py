"""The service against the `iree-compile` command, side by side. Fails if a goal is missed."""

import hashlib
import http.client
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from statistics import median

import jax
import psutil

from examples.models import MODELS
from tests.support.programs import MLP
from tests.support.server import Server

TARGET = "x86-64/v3"
PEER = [
    str(Path(sys.executable).with_name("iree-compile")),
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=x86-64-v3",
]
ROUNDS, HITS = 5, 200
UPLOAD_MIB = 500


def seconds(action):
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def post(connection, body, expected):
    connection.request("POST", f"/v1/compile?target={TARGET}", body)
    response = connection.getresponse()
    response.read()
    assert response.headers["x-kiln-cache"] == expected, response.status


def compare(server, text):
    """Median seconds for the command, a miss and a hit. The first two take turns."""
    source = server.folder / "program.mlir"
    source.write_text(text)
    connection = http.client.HTTPConnection(server.url.removeprefix("http://"))
    command = [*PEER, source, "-o", server.folder / "peer.vmfb"]
    peers, misses = [], []
    for round_ in range(ROUNDS):
        body = f"{text}// {round_}\n".encode()
        peers.append(seconds(lambda: subprocess.run(command, check=True)))
        misses.append(seconds(lambda body=body: post(connection, body, "miss")))
    hits = [seconds(lambda: post(connection, body, "hit")) for _ in range(HITS)]
    return median(peers), median(misses), median(hits)


def growth_during_upload(server):
    """The API process's peak growth, in MiB, while one large source is stored."""
    chunks = [b"// padding\n".ljust(1 << 20)] * UPLOAD_MIB
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    api, done = psutil.Process(server.process.pid), threading.Event()
    samples = [api.memory_info().rss]

    def sample():
        while not done.wait(0.005):
            samples.append(api.memory_info().rss)

    threading.Thread(target=sample).start()
    try:
        server.http.put(
            f"/v1/sources/{digest.hexdigest()}", content=iter(chunks)
        ).raise_for_status()
    finally:
        done.set()
    return (max(samples) - samples[0]) / 2**20


def main():
    met = True
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder)) as server:
        # Both sides get the same StableHLO, since the command cannot read HLO.
        programs = {"mlp": server.compile(MLP.read_bytes(), emit="stablehlo").text}
        for name, make in MODELS.items():
            function, arguments = make()
            programs[name] = jax.jit(function).lower(*arguments).as_text()
        print("| Program | `iree-compile` | Miss | Miss / command | Hit | Command / hit |")
        print("|---|---|---|---|---|---|")
        for name, text in programs.items():
            peer, miss, hit = compare(server, text)
            met &= miss <= peer and peer / hit >= 100
            print(
                f"| {name} | {peer:.2f} s | {miss:.2f} s | {miss / peer:.2f} "
                f"| {hit * 1000:.1f} ms | {peer / hit:.0f} |"
            )
        growth = growth_during_upload(server)
        print(f"\nThe API process grew by {growth:.0f} MiB during a {UPLOAD_MIB} MiB upload.")
    return 0 if met and growth < 64 else 1


if __name__ == "__main__":
    sys.exit(main())
