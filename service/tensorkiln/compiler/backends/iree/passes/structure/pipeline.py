"""The order of this package's passes."""

from tensorkiln.compiler.backends.iree.passes.structure.broadcasts import order_broadcast_axes
from tensorkiln.compiler.backends.iree.passes.structure.clamp_indices import (
    clamp_gathers,
    narrow_slice_starts,
)
from tensorkiln.compiler.backends.iree.passes.structure.host_scalars import confine_host_scalars
from tensorkiln.compiler.backends.iree.passes.structure.index_vectors import move_index_vectors
from tensorkiln.compiler.backends.iree.passes.structure.initial_values import (
    separate_initial_values,
)
from tensorkiln.compiler.backends.iree.passes.structure.isolate_dilations import isolate_dilations
from tensorkiln.compiler.backends.iree.passes.structure.isolate_sorts import isolate_sorts
from tensorkiln.compiler.backends.iree.passes.structure.joint_sums import isolate_joint_sums
from tensorkiln.compiler.backends.iree.passes.structure.kernel_dilation import undilate_kernels
from tensorkiln.compiler.backends.iree.passes.structure.long_sorts import sort_long_axes
from tensorkiln.compiler.backends.iree.passes.structure.point_windows import isolate_point_windows
from tensorkiln.compiler.backends.iree.passes.structure.returned_inputs import hide_returned_inputs
from tensorkiln.compiler.backends.iree.passes.structure.reverse import reverse_signless
from tensorkiln.compiler.backends.iree.passes.structure.running_reductions import (
    fit_running_reductions,
)
from tensorkiln.compiler.backends.iree.passes.structure.scatter import scatter_by_rows
from tensorkiln.compiler.backends.iree.passes.structure.self_updates import separate_self_updates
from tensorkiln.compiler.backends.iree.passes.structure.single_windows import update_single_windows
from tensorkiln.compiler.backends.iree.passes.structure.top_k import select_top_k
from tensorkiln.compiler.backends.iree.passes.structure.unread_edges import trim_unread_edges
from tensorkiln.compiler.backends.iree.passes.structure.window_padding import mask_window_padding
from tensorkiln.compiler.expansions.empty_tensors import fold_empty_tensors
from tensorkiln.compiler.expansions.kernel_reversal import reverse_kernels
from tensorkiln.compiler.expansions.select_and_scatter import (
    expand_select_and_scatter,
)
from tensorkiln.compiler.expansions.tensor_bodies import loop_over_tensor_bodies
from tensorkiln.compiler.passes.shared import Pass
from tensorkiln.compiler.passes.simplify import simplify

STRUCTURAL_PASSES: list[Pass] = [
    fold_empty_tensors,
    simplify,
    undilate_kernels,
    update_single_windows,
    move_index_vectors,
    clamp_gathers,
    narrow_slice_starts,
    fit_running_reductions,
    mask_window_padding,
    expand_select_and_scatter,
    trim_unread_edges,
    reverse_kernels,
    scatter_by_rows,
    select_top_k,
    sort_long_axes,
    isolate_sorts,
    isolate_dilations,
    isolate_joint_sums,
    isolate_point_windows,
    separate_initial_values,
    loop_over_tensor_bodies,
    reverse_signless,
    order_broadcast_axes,
    separate_self_updates,
    confine_host_scalars,
    hide_returned_inputs,
]
