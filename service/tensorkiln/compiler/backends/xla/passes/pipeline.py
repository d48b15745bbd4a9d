"""The order of XLA's passes."""

from functools import partial

from tensorkiln.compiler.backends.xla.passes.assertions import lower_assertions
from tensorkiln.compiler.backends.xla.passes.self_updates import separate_self_updates
from tensorkiln.compiler.backends.xla.passes.slice_starts import clamp_slice_starts
from tensorkiln.compiler.expansions.dilated_inputs import pad_dilated_inputs
from tensorkiln.compiler.expansions.int8_marks import expand_marks
from tensorkiln.compiler.expansions.kernel_reversal import reverse_kernels
from tensorkiln.compiler.expansions.scalar_scatters import widen_scalar_scatters
from tensorkiln.compiler.passes.check_custom_calls import XLA_CALLS, check_custom_calls
from tensorkiln.compiler.passes.expand_quantized import expand_quantized
from tensorkiln.compiler.passes.open_sizes import require_fixed_sizes
from tensorkiln.compiler.passes.shared import Pass

PASSES: list[Pass] = [
    partial(expand_marks, hides_weights=True),
    partial(check_custom_calls, allowed=XLA_CALLS),
    require_fixed_sizes,
    expand_quantized,
    widen_scalar_scatters,
    reverse_kernels,
    pad_dilated_inputs,
    clamp_slice_starts,
    separate_self_updates,
    lower_assertions,
]
