"""Put a GPU kernel's loops in the order of its result's axes.

Otherwise IREE may give an element to one thread to set to zero, and to another to add up.
This works on IREE's `flow` dialect, since IREE itself folds transposes into products.
"""

from iree.compiler import ir

from tensorkiln.compiler.backends.iree.walking import in_kernels, is_reduction, operations_named


def order_loops_as_results(module: ir.OpView) -> None:
    for op in in_kernels(module, "linalg.generic"):
        if is_reduction(op):
            _reorder(op)


def _reorder(op: ir.Operation) -> None:
    maps = [each.value for each in op.attributes["indexing_maps"]]
    written = [each.position for each in maps[-1].results if isinstance(each, ir.AffineDimExpr)]
    if written == sorted(written):
        return
    # The result's loops swap places among themselves.
    places = list(range(maps[-1].n_dims))
    for loop, place in zip(written, sorted(written), strict=True):
        places[loop] = place
    renamed = ir.AffineMap.get(len(places), 0, list(map(ir.AffineDimExpr.get, places)))
    op.attributes["indexing_maps"] = ir.ArrayAttr.get(
        [ir.AffineMapAttr.get(_composed(each, renamed)) for each in maps]
    )
    for index in operations_named(op.opview, "linalg.index"):
        old = index.attributes["dim"]
        index.attributes["dim"] = ir.IntegerAttr.get(old.type, places[old.value])


def _composed(outer: ir.AffineMap, inner: ir.AffineMap) -> ir.AffineMap:
    return ir.AffineMap.get(inner.n_dims, 0, [each.compose(inner) for each in outer.results])
