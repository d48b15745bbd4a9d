"""Dividing an axis in proportion to the devices' rates."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import accumulate, pairwise


def shares(size: int, rates: Sequence[float]) -> dict[int, range]:
    """From a device's index to its range. A device whose share rounds to nothing is left out."""
    totals = list(accumulate(map(Fraction, rates)))
    edges = [0, *(int(size * total / totals[-1] + Fraction(1, 2)) for total in totals)]
    return {index: range(*edge) for index, edge in enumerate(pairwise(edges)) if edge[0] < edge[1]}
