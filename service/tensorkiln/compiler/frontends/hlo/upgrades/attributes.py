"""Attributes that were renamed."""

from tensorkiln.compiler.frontends.hlo.rewriting import Builder, rewrites
from tensorkiln.compiler.frontends.hlo.syntax.tree import Instruction

_RENAMED = {
    "all-reduce": {"all_reduce_id": "channel_id"},
    "custom-call": {"opaque": "backend_config"},
    "gather": {
        "output_window_dims": "offset_dims",
        "elided_window_dims": "collapsed_slice_dims",
        "gather_dims_to_operand_dims": "start_index_map",
        "window_bounds": "slice_sizes",
    },
    "iota": {"dimensions": "iota_dimension"},
}


@rewrites(*_RENAMED)
def rename_attributes(old: Instruction, build: Builder) -> None:
    for was, now in _RENAMED[old.opcode].items():
        if was in old.attributes and now not in old.attributes:
            build.upgraded(f"{old.opcode}'s {was} is now {now}")
            old.attributes[now] = (
                str(old.integer(was)) if old.opcode == "iota" else old.attributes[was]
            )
            del old.attributes[was]
