"""The operators: their attributes and shape rules. Importing a family registers it."""

from tensorkiln.relay.operators import (  # noqa: F401
    convolution,
    detection,
    dynamic,
    elementwise,
    image,
    indexing,
    layers,
    pooling,
    quantized,
    reductions,
    reshaping,
)
from tensorkiln.relay.operators.registry import OPERATORS, find_operator

__all__ = ["OPERATORS", "find_operator"]
