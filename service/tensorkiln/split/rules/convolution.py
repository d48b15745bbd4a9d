"""Plain and grouped convolutions."""

from tensorkiln.split import convolution_axes as axes
from tensorkiln.split.registry import ELEMENT_TYPES, Registry, Rule

RULE: Rule = {
    "N": axes.by_batch,
    "H": axes.by_rows,
    "CIN": axes.by_input_channels,
    "COUT": axes.by_output_channels,
}


def register(registry: Registry) -> None:
    registry.register("convolution", ELEMENT_TYPES, RULE)
