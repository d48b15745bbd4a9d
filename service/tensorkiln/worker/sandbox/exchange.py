"""The files by which a worker and a child talk, in the build's folder."""

from tensorkiln.schema.build import BuildResult, BuildSpec
from tensorkiln.schema.model import Record
from tensorkiln.schema.problem import Problem

ORDER_FILE = "order.json"
OUTCOME_FILE = "outcome.json"


class Limits(Record):
    seconds: float
    seconds_spent: float = 0
    """By the build's earlier children, which share its time limit."""
    memory_bytes: int
    output_bytes: int = 4 << 30
    """All that a child writes in its folder."""


class Order(Record):
    spec: BuildSpec
    limits: Limits


class Outcome(Record):
    result: BuildResult | None = None
    problem: Problem | None = None
