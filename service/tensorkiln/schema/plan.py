"""How a program is spread over the devices of a composite target."""

from typing import Literal

from tensorkiln.schema.model import Record
from tensorkiln.schema.signature import Tensor

Mode = Literal["N", "H", "CIN", "COUT"]


class PlannedDevice(Record):
    name: str
    rate: float
    threads: int | None = None
    peak_bytes: int
    """Its stages' constants, plus the most that it holds live at once if nothing fuses."""


class Decision(Record):
    """What became of one convolution or matrix product."""

    operator: str
    line: int | None = None
    mode: Mode | None = None
    """Null if it stays whole."""
    shares: dict[str, int] = {}
    """How much of the split axis each device takes."""
    reason: str | None = None
    """Why it stays whole."""

    @property
    def outcome(self) -> str:
        return f"split by {self.mode}" if self.mode else f"whole, since {self.reason}"


class Plan(Record):
    devices: list[PlannedDevice]
    values: dict[str, Tensor]
    """All that passes between stages. The program's flat inputs are `in0`, `in1` and so on."""
    outputs: list[str]
    """The values that are the program's flat results."""
    decisions: list[Decision] = []


class SplitRule(Record):
    operator: str
    element_type: str
    depthwise: bool
    modes: list[Mode]


class SplitRules(Record):
    items: list[SplitRule]


class DraftStage(Record):
    """A stage as StableHLO, before its device's back end has compiled it."""

    device: int
    file: str
    inputs: list[str]
    outputs: list[str]
    operations: dict[str, int]
    origins: dict[int, tuple[str, int, int]]
    """From each of its lines to the file, line and column of the uploaded text."""
