"""Each operator as a short JAX function. Importing a family registers it."""

from tensorkiln.compiler.frontends.relay.lowerings import (  # noqa: F401
    convolution,
    detection,
    elementwise,
    image,
    indexing,
    layers,
    pooling,
    quantized,
    reductions,
    reshaping,
)
from tensorkiln.compiler.frontends.relay.lowerings.registry import LOWERINGS

__all__ = ["LOWERINGS"]
