"""Kernels that IREE forms and then cannot compile rightly. Less fusion avoids each of them."""

from iree.compiler import ir

from tensorkiln.compiler.backends.iree.walking import in_kernels, is_reduction, maker_of


def faulty_fusion(module: ir.OpView, driver: str) -> str | None:
    """What is wrong with a module in IREE's `flow` dialect, if anything is."""
    if any(map(_skips_elements, in_kernels(module, "linalg.generic"))):
        return "it fuses operations so that part of a result is never written"
    if any(map(_picks_from_a_computed_tensor, in_kernels(module, "tensor.extract_slice"))):
        return "it fuses operations into a kernel that it would never finish compiling"
    is_spirv = driver in ("vulkan", "metal")
    if is_spirv and any(map(_reads_across_threads, in_kernels(module, "linalg.generic"))):
        return "it fuses operations so that a thread may read what another has yet to write"
    return None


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
    return maker_of(source) == "linalg.generic" and bool(offsets)


def _reads_across_threads(op: ir.Operation) -> bool:
    """Only an operation that reads element for element is shared out as their maker was."""
    maps = [each.value for each in op.attributes["indexing_maps"]]
    return any(
        _is_computed(value) and (is_reduction(op) or read != ir.AffineMap.get_identity(read.n_dims))
        for value, read in zip(op.operands[: -len(op.results)], maps, strict=False)
    )


def _is_computed(value: ir.Value) -> bool:
    return maker_of(value).startswith("linalg.") and maker_of(value) != "linalg.fill"
