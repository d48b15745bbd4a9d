"""The forked process that runs one build."""

import os
import resource
import tempfile
from pathlib import Path

from tensorkiln.compiler import mlir
from tensorkiln.compiler.pipeline import build
from tensorkiln.schema.problem import Fault
from tensorkiln.toolchain import installed_compilers
from tensorkiln.worker.sandbox.exchange import ORDER_FILE, OUTCOME_FILE, Order, Outcome


def warm_up() -> None:
    """Do once, before any fork, what every build would repeat."""
    mlir.context()
    installed_compilers()
    Order.model_rebuild()
    Outcome.model_rebuild()


def run(stages: int) -> None:
    """Build the order in the current folder, writing each stage's name to the pipe `stages`."""
    folder = Path.cwd()
    order = Order.model_validate_json((folder / ORDER_FILE).read_bytes())
    os.environ["TMPDIR"] = tempfile.tempdir = str(folder)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_DATA, (order.limits.memory_bytes,) * 2)

    def announce(stage: str) -> None:
        os.write(stages, f"{stage}\n".encode())

    try:
        outcome = Outcome(result=build(order.spec, folder, announce))
    except Fault as error:
        outcome = Outcome(problem=error.problem)
    (folder / OUTCOME_FILE).write_text(outcome.model_dump_json(), "utf-8")
