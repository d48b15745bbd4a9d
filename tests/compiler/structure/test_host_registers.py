"""The host's code keeps the numbers that IREE's own allocation of registers overwrites."""

import json
import subprocess
import sys

import pytest

from tests.support.programs import ROOT

# In a new process, since IREE takes its flags only once.
CALL = """
import json, sys
from iree.runtime import load_vm_flatbuffer
from tensorkiln.compiler.backends.iree.driver import Session

session = Session()
session.run(module := session.parse(sys.argv[1]), "start", "end")
loaded = load_vm_flatbuffer(session.bytecode_of(module), driver="local-sync")
print(json.dumps(loaded.main(*json.loads(sys.argv[2]))))
"""


@pytest.mark.parametrize(
    ("fault", "arguments", "results"),
    [("first", [3, 1], [9, 3]), ("widths", [3, 10, 0, 1.0, 7, 0, 0], [2.0, 3, 7, 3])],
)
def test_a_branch_passes_each_number_whole(fault, arguments, results):
    script = (ROOT / f"tests/workarounds/python/host_registers.{fault}.py").read_text("utf-8")
    command = [sys.executable, "-c", CALL, script.split('"""')[1], json.dumps(arguments)]
    assert json.loads(subprocess.check_output(command, cwd=ROOT)) == results
