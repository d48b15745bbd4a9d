"""The files by which a worker and a child talk, in the build's folder."""

from tensorkiln.schema.build import BuildResult, BuildSpec
from tensorkiln.schema.model import Record
from tensorkiln.schema.problem import Problem

ORDER_FILE = "order.json"
OUTCOME_FILE = "outcome.json"

# A child lists the keys of the pieces that it wants, says ASKING as it would a stage's name, and
# waits for a byte on its standard input. A piece's file is named by one prefix and its key.
WANTED_FILE = "wanted"
ASKING = "?"
FOUND, KEPT = "found-", "kept-"
KEY = "[0-9a-f]{64}"


class Limits(Record):
    seconds: float
    seconds_spent: float = 0
    """By the build's earlier children, which share its time limit."""
    memory_bytes: int
    output_bytes: int = 4 << 30
    """All that a child writes in its folder."""
    niceness: int = 0


class Order(Record):
    spec: BuildSpec
    limits: Limits


class Outcome(Record):
    result: BuildResult | None = None
    problem: Problem | None = None
