"""Kernels that IREE forms and then cannot compile rightly. Less fusion avoids each of them."""

from iree.compiler import ir

from tensorkiln.compiler.backends.iree.walking import (
    in_kernels,
    is_reduction,
    maker_of,
    operations_named,
)

SPIRV_DRIVERS = ("vulkan", "metal")
VECTOR_BYTES = 16
"""The most that a SPIR-V kernel moves at a time."""
_TRANSFERS = [f"iree_tensor_ext.dispatch.tensor.{name}" for name in ("load", "store")]


def faulty_fusion(module: ir.OpView, driver: str) -> str | None:
    """What is wrong with a module in IREE's `flow` dialect, if anything is."""
    if any(map(_skips_elements, in_kernels(module, "linalg.generic"))):
        return "it fuses operations so that part of a result is never written"
    if any(map(_picks_from_a_computed_tensor, in_kernels(module, "tensor.extract_slice"))):
        return "it fuses operations into a kernel that it would never finish compiling"
    is_spirv = driver in SPIRV_DRIVERS
    if is_spirv and any(map(_reads_across_threads, in_kernels(module, "linalg.generic"))):
        return "it fuses operations so that a thread may read what another has yet to write"
    if is_spirv and any(map(_computes_unaligned, operations_named(module, "flow.executable"))):
        return "it fuses operations so that a vector is read or written at the wrong place"
    return None


def merges_branches(module: ir.OpView) -> bool:
    """For kernels in SPIR-V, which cannot tell two edges between the same blocks apart."""
    return any(
        branch.successors[0] == branch.successors[1]
        for kernel in operations_named(module, "hal.executable")
        for branch in operations_named(kernel.opview, "spirv.BranchConditional")
    )


def _skips_elements(op: ir.Operation) -> bool:
    """As when it is fused into a strided read."""
    maps = list(op.attributes["indexing_maps"])[-len(op.results) :]
    return any(
        size != 1 and not isinstance(index, ir.AffineDimExpr)
        for result, written in zip(op.results, maps, strict=False)
        for size, index in zip(result.type.shape, written.value.results, strict=True)
    )


def _picks_from_a_computed_tensor(op: ir.Operation) -> bool:
    source, *offsets = op.operands
    is_filled = maker_of(source) == "linalg.fill" and source.type.has_static_shape
    drops_axes = op.result.type.rank < source.type.rank
    return (is_filled or maker_of(source) == "linalg.generic") and (drops_axes or bool(offsets))


def _reads_across_threads(op: ir.Operation) -> bool:
    """Only an operation that reads element for element is shared out as their maker was."""
    maps = [each.value for each in op.attributes["indexing_maps"]]
    return any(
        _is_computed(value) and (is_reduction(op) or read != ir.AffineMap.get_identity(read.n_dims))
        for value, read in zip(op.operands[: -len(op.results)], maps, strict=False)
    )


def _computes_unaligned(kernel: ir.Operation) -> bool:
    parts = operations_named(kernel.opview, *_TRANSFERS, "tensor.extract_slice")
    return any(map(_is_unaligned, parts)) and any(
        _is_computed(result)
        for function in operations_named(kernel.opview, "func.func")
        for op in function.regions[0].blocks[0]
        for result in op.results
    )


def _is_unaligned(op: ir.Operation) -> bool:
    """Whether it is of a column with a stride, or of a row that may start within a vector."""
    offsets, sizes, strides = (
        list(op.attributes[f"static_{name}"]) for name in ("offsets", "sizes", "strides")
    )
    if not offsets or sizes[-1] == 1:
        return any(size != 1 and stride != 1 for size, stride in zip(sizes, strides, strict=True))
    element = (op.results or op.operands)[0].type.element_type
    if not isinstance(element, ir.IntegerType | ir.FloatType):
        return False
    is_open = offsets[-1] == ir.ShapedType.get_dynamic_stride_or_offset()
    return bool(is_open or offsets[-1] * max(element.width // 8, 1) % VECTOR_BYTES)


def _is_computed(value: ir.Value) -> bool:
    return maker_of(value).startswith("linalg.") and maker_of(value) != "linalg.fill"
