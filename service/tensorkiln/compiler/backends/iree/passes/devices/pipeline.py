"""Which of this package's passes each device gets."""

from functools import partial

from tensorkiln.compiler.backends.iree.device import Device
from tensorkiln.compiler.backends.iree.passes.devices.bfloat_conversions import (
    make_bfloats_from_floats,
)
from tensorkiln.compiler.backends.iree.passes.devices.byte_reductions import widen_byte_reductions
from tensorkiln.compiler.backends.iree.passes.devices.doubles import refuse_doubles
from tensorkiln.compiler.backends.iree.passes.devices.lone_reductions import isolate_reductions
from tensorkiln.compiler.backends.iree.passes.devices.long_reductions import stage_long_reductions
from tensorkiln.compiler.backends.iree.passes.devices.long_scatters import split_long_scatters
from tensorkiln.compiler.backends.iree.passes.devices.narrow_products import widen_narrow_products
from tensorkiln.compiler.backends.iree.passes.devices.remainders import keep_native_remainders
from tensorkiln.compiler.backends.iree.passes.devices.summands import hide_summands
from tensorkiln.compiler.backends.iree.passes.devices.unaligned_slices import (
    isolate_unaligned_slices,
)
from tensorkiln.compiler.backends.iree.passes.devices.unsigned_division import divide_with_signs
from tensorkiln.compiler.backends.iree.passes.numerics.long_sums import stage_long_sums
from tensorkiln.compiler.backends.iree.passes.open_sizes.lowering import lower_open_sizes
from tensorkiln.compiler.backends.iree.passes.speed.tiled_layers import use_tiled_kernels
from tensorkiln.compiler.backends.iree.passes.structure.long_sorts import sort_long_axes
from tensorkiln.compiler.backends.iree.passes.structure.running_reductions import (
    fit_running_reductions,
)
from tensorkiln.compiler.backends.iree.passes.structure.unread_edges import trim_convolutions
from tensorkiln.compiler.expansions.retyping import MOVES, SCOPES
from tensorkiln.compiler.passes.shared import Pass

_LLVM_GPU: list[Pass] = [
    hide_summands,
    trim_convolutions,
    partial(stage_long_reductions, shares_rows=True),
]
_SPIRV: list[Pass] = [
    widen_narrow_products,
    make_bfloats_from_floats,
    divide_with_signs,
    isolate_reductions,
    partial(stage_long_reductions, shares_rows=False),
    isolate_unaligned_slices,
]
_LAST = {
    "cuda": _LLVM_GPU,
    "hip": [widen_byte_reductions, *_LLVM_GPU],
    "vulkan": [split_long_scatters, *_SPIRV],
    "metal": _SPIRV,
}
# One thread does all of a sort, a sum or a scan, and lavapipe ends its loops after 65,535 turns.
_SHORT_LOOPS: dict[Pass, Pass] = {
    sort_long_axes: partial(sort_long_axes, longest=128, most_steps=1 << 15),
    stage_long_sums: partial(stage_long_sums, longest=1 << 14, integers=True),
    fit_running_reductions: partial(fit_running_reductions, longest=1 << 14),
    lower_open_sizes: partial(lower_open_sizes, checks_loops=True),
}


def first_passes(device: Device) -> list[Pass]:
    """They see the program as its author wrote it."""
    if device.without_f64 and device.name == "gpu":
        return [partial(refuse_doubles, hardware=device.without_f64, allowed=())]
    return [keep_native_remainders] if device.driver == "hip" else []


def adapted(rewrite: Pass, device: Device) -> Pass:
    """A pass that every device gets, with this one's limits."""
    return _SHORT_LOOPS.get(rewrite, rewrite) if device.driver == "vulkan" else rewrite


def last_passes(device: Device) -> list[Pass]:
    """They see what the other rewrites have made."""
    if device.registers:
        return [partial(use_tiled_kernels, registers=device.registers)]
    return _LAST.get(device.driver, [])


def checks_before_linking(device: Device) -> list[Pass]:
    """Not for a static library, whose user's toolchain has routines for f64."""
    if device.without_f64 and device.name == "cpu":
        # A CPU can move values that it cannot compute with.
        return [partial(refuse_doubles, hardware=device.without_f64, allowed=MOVES | SCOPES)]
    return []
