"""The order of IREE's passes."""

from functools import partial

from tensorkiln.compiler.backends.iree.device import Device
from tensorkiln.compiler.backends.iree.passes.assertions import keep_assertions
from tensorkiln.compiler.backends.iree.passes.devices.pipeline import (
    adapted,
    first_passes,
    last_passes,
)
from tensorkiln.compiler.backends.iree.passes.numerics.call_counter import count_calls
from tensorkiln.compiler.backends.iree.passes.numerics.int8_layers import compute_in_integers
from tensorkiln.compiler.backends.iree.passes.numerics.pipeline import NUMERIC_PASSES
from tensorkiln.compiler.backends.iree.passes.open_sizes.lowering import lower_open_sizes
from tensorkiln.compiler.backends.iree.passes.open_sizes.top_k import (
    expand_open_top_k,
)
from tensorkiln.compiler.backends.iree.passes.structure.pipeline import STRUCTURAL_PASSES
from tensorkiln.compiler.expansions.lapack.expansion import expand_lapack_calls
from tensorkiln.compiler.expansions.open_sizes.top_k import expand_top_k_calls
from tensorkiln.compiler.expansions.open_sizes.windows import expand_dynamic_windows
from tensorkiln.compiler.passes.check_custom_calls import check_custom_calls
from tensorkiln.compiler.passes.inline import drop_unused_functions
from tensorkiln.compiler.passes.open_sizes import refuse_bounded_sizes
from tensorkiln.compiler.passes.shared import Pass
from tensorkiln.compiler.passes.simplify import simplify

_REWRITES: list[Pass] = [
    compute_in_integers,
    expand_lapack_calls,
    partial(refuse_bounded_sizes, backend="IREE"),
    expand_dynamic_windows,
    expand_top_k_calls,
    expand_open_top_k,
    drop_unused_functions,
    partial(check_custom_calls, allowed=()),
    # Numeric expansions index and loop, so the structural passes see their output too.
    *NUMERIC_PASSES,
    *STRUCTURAL_PASSES,
    simplify,
]
# These leave operations of other dialects, so they come last.
_LOWERINGS: list[Pass] = [lower_open_sizes, keep_assertions, count_calls]
PASSES = [*_REWRITES, *_LOWERINGS]
"""Those that every device gets."""


def passes_for(device: Device) -> list[Pass]:
    passes = [*first_passes(device), *_REWRITES, *last_passes(device), *_LOWERINGS]
    return [adapted(each, device) for each in passes]
