"""A composite artifact's plan, as text: a column for each device and a row for each stage."""

from collections import Counter
from collections.abc import Iterator

from tensorkiln.schema.manifest import Stage, data_flows
from tensorkiln.schema.plan import Plan

_WIDTH = 44


def draw(plan: Plan, stages: list[Stage]) -> Iterator[str]:
    names = [device.name for device in plan.devices]

    def row(cells: dict[str, str]) -> str:
        return "│ ".join(_fitted(cells.get(name, "")) for name in names).rstrip()

    yield row(
        {d.name: f"{d.name}: rate {d.rate:g}, {d.peak_bytes / 2**20:.1f} MiB" for d in plan.devices}
    )
    yield "┼─".join("─" * _WIDTH for _ in names)
    for index, (stage, flow) in enumerate(zip(stages, data_flows(plan, stages), strict=True)):
        yield row({stage.device: f"[{index}] {flow}"})
        yield row({stage.device: f"    {stage.work}"})
    yield ""
    for (operator, outcome), count in Counter(
        (d.operator, d.outcome) for d in plan.decisions
    ).items():
        yield f"{count:4} {operator}: {outcome}"


def _fitted(text: str) -> str:
    return text.ljust(_WIDTH) if len(text) < _WIDTH else f"{text[: _WIDTH - 2]}… "
