"""Drop what says where, when or how to compute a value, but not which value."""

from functools import lru_cache

from tensorkiln.compiler.frontends.hlo.syntax.shapes import Array, Layout, Shape, Tuple
from tensorkiln.compiler.frontends.hlo.syntax.tree import Instruction, Module

_ANNOTATIONS = frozenset({
    "control-predecessors", "device", "frontend_attributes", "is_composite", "metadata", "origin",
    "original_value", "outer_dimension_partitions", "parameter_replication", "schedule",
    "statistics",
})  # fmt: skip
# These two are a custom call's arguments, and only hints on anything else.
_HINTS = _ANNOTATIONS | {"backend_config", "output_to_operand_aliasing"}


def drop_annotations(module: Module) -> None:
    for each in module.instructions():
        dropped = _ANNOTATIONS if each.opcode == "custom-call" else _HINTS
        each.attributes = {k: v for k, v in each.attributes.items() if k not in dropped}


def drop_layouts(module: Module) -> None:
    """Values cross an artifact's boundary in row-major order, whatever the entry's layouts."""
    module.attributes = {}
    for each in module.instructions():
        each.shape = _plain(each.shape, _has_fixed_layouts(each))


def _has_fixed_layouts(each: Instruction) -> bool:
    """A library routine, such as LAPACK's, reads and writes memory in the order that is stated."""
    return each.opcode == "custom-call" and "operand_layout_constraints" in each.attributes


@lru_cache(4096)
def _plain(shape: Shape, keep_order: bool) -> Shape:
    if isinstance(shape, Tuple):
        return Tuple(tuple(_plain(item, keep_order) for item in shape.items))
    order = Layout(shape.layout.minor_to_major) if keep_order and shape.layout else None
    return Array(shape.element, shape.dims, shape.bounded, order)
