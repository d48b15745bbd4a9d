"""The passes that every program goes through, whatever its format and back end."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial

from tensorkiln.compiler.crashes import refusing_on_error
from tensorkiln.compiler.passes.bind_weights import bind_weights
from tensorkiln.compiler.passes.check_constants import check_constants
from tensorkiln.compiler.passes.check_custom_calls import (
    OPEN_SIZE_CALLS,
    XLA_CALLS,
    check_custom_calls,
)
from tensorkiln.compiler.passes.check_dialects import check_dialects
from tensorkiln.compiler.passes.check_transfers import check_transfers
from tensorkiln.compiler.passes.crop_windows import crop_windows
from tensorkiln.compiler.passes.drop_identities import drop_identities
from tensorkiln.compiler.passes.drop_sharding import drop_sharding
from tensorkiln.compiler.passes.drop_tokens import drop_tokens
from tensorkiln.compiler.passes.empty_indices import fill_empty_indices
from tensorkiln.compiler.passes.expand_custom_calls import expand_custom_calls
from tensorkiln.compiler.passes.flatten_entry import flatten_entry
from tensorkiln.compiler.passes.forward_tuples import forward_tuples
from tensorkiln.compiler.passes.from_mhlo import from_mhlo
from tensorkiln.compiler.passes.from_shape_dialects import from_shape_dialects
from tensorkiln.compiler.passes.inline import drop_unused_functions, expand_composites, inline
from tensorkiln.compiler.passes.narrow_indices import widen_indices
from tensorkiln.compiler.passes.refine_shapes import refine_shapes
from tensorkiln.compiler.passes.simplify import simplify
from tensorkiln.compiler.passes.single_device import single_device
from tensorkiln.compiler.passes.sort_axes import number_sort_axes
from tensorkiln.compiler.passes.strip_annotations import strip_annotations
from tensorkiln.compiler.passes.unwrap_chlo import unwrap_chlo
from tensorkiln.compiler.passes.variadic import match_float_types, separate_scatter_inputs
from tensorkiln.compiler.placement_hints import HINT_TARGET
from tensorkiln.compiler.program import Program

Pass = Callable[[Program], None]


def shared_passes(shapes: Mapping[str, list[int]]) -> list[Pass]:
    """They leave one flat function, `main`, of StableHLO and CHLO, for one device."""
    return [
        check_dialects,
        from_mhlo,
        unwrap_chlo,
        expand_composites,
        inline,
        check_constants,
        check_transfers,
        single_device,
        drop_sharding,
        flatten_entry,
        forward_tuples,
        drop_tokens,
        drop_identities,
        from_shape_dialects,
        strip_annotations,
        bind_weights,
        partial(refine_shapes, shapes=shapes),
        expand_custom_calls,
        drop_unused_functions,
        match_float_types,
        separate_scatter_inputs,
        fill_empty_indices,
        widen_indices,
        number_sort_axes,
        crop_windows,
        simplify,
        partial(check_custom_calls, allowed={*XLA_CALLS, *OPEN_SIZE_CALLS, HINT_TARGET}),
    ]


def run_passes(program: Program, passes: Iterable[Pass]) -> None:
    for rewrite in passes:
        with refusing_on_error(f"the pass {name_of(rewrite)}", program):
            rewrite(program)


def name_of(rewrite: Pass) -> str:
    return (rewrite.func if isinstance(rewrite, partial) else rewrite).__name__
