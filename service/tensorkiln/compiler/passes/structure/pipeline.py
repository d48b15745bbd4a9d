"""The order of this package's passes."""

from tensorkiln.compiler.passes.shared import Pass
from tensorkiln.compiler.passes.simplify import simplify
from tensorkiln.compiler.passes.structure.clamp_indices import clamp_gathers, narrow_slice_starts
from tensorkiln.compiler.passes.structure.empty_tensors import fold_empty_tensors
from tensorkiln.compiler.passes.structure.host_scalars import confine_host_scalars
from tensorkiln.compiler.passes.structure.index_vectors import move_index_vectors
from tensorkiln.compiler.passes.structure.isolate_sorts import isolate_sorts
from tensorkiln.compiler.passes.structure.kernel_reversal import reverse_kernels
from tensorkiln.compiler.passes.structure.long_sorts import sort_long_axes
from tensorkiln.compiler.passes.structure.reverse import reverse_signless
from tensorkiln.compiler.passes.structure.running_reductions import fit_running_reductions
from tensorkiln.compiler.passes.structure.scatter import scatter_by_rows
from tensorkiln.compiler.passes.structure.select_and_scatter import expand_select_and_scatter
from tensorkiln.compiler.passes.structure.sort_axes import number_sort_axes
from tensorkiln.compiler.passes.structure.tensor_bodies import loop_over_tensor_bodies
from tensorkiln.compiler.passes.structure.top_k import select_top_k
from tensorkiln.compiler.passes.structure.unread_edges import trim_unread_edges
from tensorkiln.compiler.passes.structure.window_padding import mask_window_padding

STRUCTURAL_PASSES: list[Pass] = [
    fold_empty_tensors,
    simplify,
    move_index_vectors,
    clamp_gathers,
    narrow_slice_starts,
    fit_running_reductions,
    mask_window_padding,
    expand_select_and_scatter,
    trim_unread_edges,
    reverse_kernels,
    scatter_by_rows,
    number_sort_axes,
    select_top_k,
    sort_long_axes,
    isolate_sorts,
    loop_over_tensor_bodies,
    reverse_signless,
    confine_host_scalars,
]
