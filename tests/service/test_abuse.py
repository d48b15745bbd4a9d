"""A full disk, and requests made up from the OpenAPI document. `.ci/cluster` runs these."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.programs import adder
from tests.support.server import Server

pytestmark = pytest.mark.system


def test_a_full_disk_gives_507_and_loses_nothing(tmp_path):
    server = Server(tmp_path, None, None, min_free_bytes="4MiB")
    server.data_dir.mkdir()
    # A small disk that only the server sees, and that goes when it does.
    mounting = 'mount -t tmpfs -o size=24m tmpfs "$KILN_DATA_DIR" && exec "$@"'
    server.command = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        mounting,
        "sh",
        *server.command,
    ]
    with server:
        kept = server.compile(adder(1), emit="stablehlo")
        for size, room in ((30 << 20, None), (None, 2 << 20), (None, 0)):
            filler = Path(f"/proc/{server.process.pid}/root{server.data_dir}/filler")
            if room is not None:
                filler.write_bytes(bytes(shutil.disk_usage(filler.parent).free - room))
            refused = server.compile(adder(2).ljust(size or 0), emit="stablehlo")
            assert (refused.status_code, refused.json()["code"]) == (507, "insufficient_storage")
            assert server.compile(adder(1), emit="stablehlo").content == kept.content
            filler.unlink(missing_ok=True)
        assert server.compile(adder(2), emit="stablehlo").status_code == 200
        assert len(server.http.get("/v1/jobs").json()["items"]) == 2


def test_schemathesis_finds_no_server_error(tmp_path):
    with Server(tmp_path) as server:
        job_id = server.compile(adder(), emit="stablehlo").headers["x-kiln-job"]
        # A `wait` that is too short is answered with 503 by design. Left to choose a token,
        # it finds its own in the listing and revokes it.
        (tmp_path / "schemathesis.toml").write_text(
            f'[parameters]\n"query.wait" = 60\n"path.job_id" = "{job_id}"\n'
            '"path.token_id" = "000000000000"\n'
        )
        token = server.kiln("admin", "token", "create", "--role", "admin").stdout.strip()
        options = {
            "checks": "not_a_server_error",
            "phases": "examples,fuzzing",
            "max-examples": 15,
            "seed": 1,
            "generation-database": "none",
            "suppress-health-check": "all",
            "request-timeout": 120,
            "max-redirects": 0,
            "header": f"Authorization: Bearer {token}",
        }
        command = [Path(sys.executable).with_name("schemathesis"), "run"]
        command += [f"{server.url}/openapi.json", *(f"--{k}={v}" for k, v in options.items())]
        ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stdout[-6000:] + ran.stderr
        assert "status=401" not in server.log.read_text()
