import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.server import clean_environment
from tests.support.system import require


@pytest.fixture
def run(server, tmp_path):
    """Runs a program with `kiln` on its PATH, and gives all that it printed."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = clean_environment() | {"PATH": path, "KILN_URL": server.url}

    def call(*command, cwd=tmp_path, fails=False):
        require(shutil.which(command[0], path=path), command[0])
        ran = subprocess.run(
            command,
            cwd=cwd,
            env=environment,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        assert bool(ran.returncode) == fails, ran.stdout
        return ran.stdout

    return call
