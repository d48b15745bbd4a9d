"""A bundle's `manifest.json`."""

from typing import Any

from tensorkiln.schema.diagnostic import Diagnostic
from tensorkiln.schema.model import Record, Sha256
from tensorkiln.schema.nesting import Nesting
from tensorkiln.schema.plan import Plan
from tensorkiln.schema.signature import Signature
from tensorkiln.schema.target import Target

FORMAT_VERSION = 1
REFLECTION_KEY = "tensorkiln"


class Requirements(Record):
    """What a machine must have to run one module."""

    runtime: str
    """The Python distribution that loads it."""
    runtime_version: str
    driver: str
    cpu_architecture: str | None = None
    cpu_features: list[str] = []


class Trial(Record):
    """One optimisation, tried on top of those kept before it."""

    name: str
    outcome: str
    """`kept`, `no_gain`, `other_values` or `failed`."""
    ratio: float | None = None
    """Its run time over that of the best before it."""
    cause: str | None = None


class Tuning(Record):
    """What `optimize=tune` tried, and chose."""

    chosen: list[str] = []
    timed_on: str | None = None
    """`target`, or the CPU that stood in for it."""
    trials: list[Trial] = []
    is_cut_short: bool = False
    skipped: str | None = None
    """Why nothing was timed."""

    @property
    def caveats(self) -> list[str]:
        if self.skipped:
            return [f"not tuned, and built with the defaults: {self.skipped}"]
        on_kin = (
            "this target cannot run on the worker, so tuning checked and timed its candidates on "
            f"{self.timed_on}, the nearest kin that can"
        )
        late = "tuning ran out of its share of the compile time limit before it had tried all"
        return [
            text
            for text, holds in ((on_kin, self.timed_on != "target"), (late, self.is_cut_short))
            if holds
        ]


class Stage(Record):
    device: str
    backend: str
    file: str
    sha256: Sha256
    size: int
    requires: Requirements
    tuning: Tuning | None = None
    inputs: list[str] = []
    """For a composite target, like the next two: names among the plan's values."""
    outputs: list[str] = []
    operations: dict[str, int] = {}
    """How many of each StableHLO operation it holds."""

    @property
    def work(self) -> str:
        """Its operations in words, the costly kinds first."""
        names = sorted(self.operations, key=lambda n: n not in ("convolution", "dot_general"))
        shown = (name for name in names if name not in ("constant", "broadcast_in_dim", "reshape"))
        return ", ".join(f"{self.operations[name]} {name}" for name in shown) or "a copy"


def data_flows(plan: Plan, stages: list[Stage]) -> list[str]:
    """For each stage, in words: the stages that it waits for, and whether it gives results."""
    makers = {value: index for index, stage in enumerate(stages) for value in stage.outputs}
    flows = []
    for stage in stages:
        sources = ["inputs"] * any(value not in makers for value in stage.inputs)
        sources += [f"[{i}]" for i in sorted({makers[v] for v in stage.inputs if v in makers})]
        gives = " → results" if set(stage.outputs) & set(plan.outputs) else ""
        flows.append(f"← {' '.join(sources) or 'nothing'}{gives}")
    return flows


class ResolvedTarget(Record):
    tag: str | None = None
    """Null, like the revision, when the request gave a config inline."""
    revision: int | None = None
    config: dict[str, Any]

    @property
    def target(self) -> Target:
        return Target.model_validate(self.config)

    def __str__(self) -> str:
        if self.tag is None:
            return f"inline {self.config['kind']} config"
        return f"{self.tag}@{self.revision}" if self.revision else self.tag


class NamedSource(Record):
    name: str
    sha256: Sha256
    format: str


class CompilerVersions(Record):
    toolchain: str
    """The id that the `toolchain` option takes."""
    iree: str
    jaxlib: str
    tensorkiln: str
    fingerprint: str
    """Of TensorKiln's own compiler code."""


class Verification(Record):
    """What `verify=true` checked against XLA, and found."""

    checked: str
    """`artifact`, or `host_build`: the same lowered program, built for the worker's own CPU."""
    inputs: str
    """`seeded` or `uploaded`."""
    max_absolute_error: float
    max_relative_error: float


class Manifest(Record):
    format_version: int = FORMAT_VERSION
    signature: Signature
    nesting: Nesting | None = None
    """The `signature` option. A loaded program follows it, where there is one."""
    target: ResolvedTarget
    sources: list[NamedSource]
    options: dict[str, Any] = {}
    """Those of the request's options that shaped the modules."""
    compiler: CompilerVersions
    stages: list[Stage]
    plan: Plan | None = None
    """Only for a composite target."""
    attachments: dict[str, Sha256] = {}
    """The digests of the `weights` and `inputs` parts."""
    verification: Verification | None = None
    notes: list[Diagnostic] = []


class ModuleLabel(Record):
    """A reflection attribute of a `.vmfb`'s `main`, or the end of a `.xla`. It is flat."""

    format_version: int = FORMAT_VERSION
    signature: Signature
    requires: Requirements
