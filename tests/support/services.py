"""Real PostgreSQL and S3 servers on loopback, which a test may stop and start again.

`python -m tests.support.services COMMAND...` runs a command with every test server on them.
"""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import httpx
import psycopg

from tests.support.server import S3_BUCKET, S3_ENVIRONMENT, eventually


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class _Service:
    user = None

    def __init__(self):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="kiln-service-"))

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        with (self.folder / "log").open("a") as log:
            options = {"stdout": log, "stderr": log, "user": self.user, "cwd": self.folder}
            self.process = subprocess.Popen(self._command(), env=self._environment(), **options)

        def answers():
            assert self.process.poll() is None, (self.folder / "log").read_text()
            with suppress(psycopg.OperationalError, httpx.TransportError):
                return self._answers()

        eventually(answers)

    def stop(self):
        """With no orderly shutdown, so that the next start has to recover."""
        self.process.send_signal(self._stop_signal)
        self.process.wait()

    def _environment(self):
        return {"PATH": os.environ["PATH"], "HOME": str(self.folder)}


class Postgres(_Service):
    _stop_signal = signal.SIGQUIT
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root

    def __init__(self):
        super().__init__()
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}"
        self._programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
        if self.user:
            shutil.chown(self.folder, self.user)
        initialise = [self._programs / "initdb", "-Ddata", "-Upostgres", "-Atrust", "-EUTF8", "-N"]
        subprocess.run(initialise, user=self.user, cwd=self.folder, check=True, capture_output=True)

    def _command(self):
        settings = {
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": "",
            "port": self.port,
            "shared_preload_libraries": "pg_stat_statements",
        }
        return [self._programs / "postgres", "-Ddata", *(f"--{k}={v}" for k, v in settings.items())]

    def _answers(self):
        with psycopg.connect(self.url):
            return True


class S3(_Service):
    _stop_signal = signal.SIGKILL

    def __init__(self):
        super().__init__()
        self.url = f"http://127.0.0.1:{self.port}"
        (self.folder / "data" / S3_BUCKET).mkdir(parents=True)

    def _command(self):
        console = f"127.0.0.1:{free_port()}"
        address = self.url.removeprefix("http://")
        return ["minio", "server", "data", "--address", address, "--console-address", console]

    def _environment(self):
        return super()._environment() | {
            "MINIO_ROOT_USER": S3_ENVIRONMENT["AWS_ACCESS_KEY_ID"],
            "MINIO_ROOT_PASSWORD": S3_ENVIRONMENT["AWS_SECRET_ACCESS_KEY"],
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
        }

    def _answers(self):
        return httpx.get(f"{self.url}/minio/health/cluster", trust_env=False).is_success


if __name__ == "__main__":
    with Postgres() as postgres, S3() as s3:
        places = {"TEST_POSTGRES_URL": postgres.url, "TEST_S3_URL": s3.url}
        sys.exit(subprocess.call(sys.argv[1:], env=os.environ | places))
