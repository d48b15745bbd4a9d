"""Depthwise convolutions. Each output channel reads one input channel, so CIN is COUT."""

from tensorkiln.split import convolution_axes as axes
from tensorkiln.split.registry import ELEMENT_TYPES, Registry, Rule

RULE: Rule = {"N": axes.by_batch, "H": axes.by_rows, "CIN": axes.by_groups, "COUT": axes.by_groups}


def register(registry: Registry) -> None:
    registry.register("convolution", ELEMENT_TYPES, RULE, depthwise=True)
