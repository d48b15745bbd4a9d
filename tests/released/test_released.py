"""Files as earlier releases stored them, a folder for each. They are never made again."""

from pathlib import Path

import pytest

from tensorkiln import Artifact, Client, load
from tensorkiln.lockfile import Lock
from tensorkiln.store.backup import restore
from tensorkiln.toolchain import installed_compilers
from tests.support.bookkeeping import new_settings
from tests.support.programs import MLP_INPUT, MLP_OUTPUT
from tests.support.server import Server

pytestmark = pytest.mark.parametrize(
    "release", sorted(Path(__file__).parent.glob("[0-9]*")), ids=lambda folder: folder.name
)


def test_a_bundle_opens_and_runs_on_its_own_runtime(release):
    manifest = Artifact((release / "mlp.kiln").read_bytes()).manifest
    assert (str(manifest.target), manifest.sources[0].name) == ("lab/board@1", "mlp.hlo")
    if manifest.stages[0].requires.runtime_version == installed_compilers().iree:
        assert (load(release / "mlp.kiln")(MLP_INPUT) == MLP_OUTPUT).all()


def test_a_lock_reads(release):
    assert Lock.read(release / "kiln.lock").tags["lab/board"].config["mcpu"] == "x86-64-v2"


def test_a_database_and_its_blobs_are_served_whole(release, tmp_path):
    restore(new_settings(tmp_path / "data", postgres_url=None), release / "backup")
    with Server(tmp_path, postgres_url=None, s3_url=None, workers=0) as server:
        made = server.kiln("admin", "token", "create", "--role", "admin", "--project", "vision")
        with Client(server.url, made.stdout.strip()) as kiln:
            failed, built = kiln.list_jobs()
            assert failed.error.diagnostics[0].file == "bad.hlo"
            stored = Artifact((release / "mlp.kiln").read_bytes())
            assert kiln.get_job(built.id).wait().manifest == stored.manifest
            assert kiln.get_tag("prod/edge").config == stored.manifest.target.config
            assert len(kiln.list_tokens()) == 2
        assert server.kiln("admin", "verify").returncode == 0
