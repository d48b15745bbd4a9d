"""A check of the reference itself, and of the shared passes, against StableHLO's interpreter."""

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from fuzz.case import Case
from fuzz.values import literal
from tensorkiln.compiler import mlir
from tensorkiln.compiler.backends.iree.passes.structure.top_k import ordered_as_integers
from tensorkiln.compiler.expansions.indices import narrow
from tensorkiln.compiler.expansions.tensors import compare, convert, full_like
from tensorkiln.compiler.forks import in_fork
from tensorkiln.compiler.passes.narrow_indices import index_operands

_SECONDS = 2
_MOST_ELEMENTS = 3000


def agrees(case: Case) -> bool | None:
    """None if the interpreter cannot tell: it is slow, and it aborts on what it lacks."""
    if sum(value.size for value in case.right) > _MOST_ELEMENTS:
        return None
    answer = in_fork(lambda: bytes([_agrees(case)]), _SECONDS).value
    return None if answer is None else bool(answer[0])


def _agrees(case: Case) -> bool:
    with mlir.session():
        module = ir.Module.parse(case.program.text)
        mlir.run_pipeline(module, "func.func(chlo-legalize-to-stablehlo)")
        for op in mlir.operations(module, "stablehlo.scatter"):
            for i, each in enumerate(op.inputs):  # or the interpreter would write into them
                with mlir.before(op):
                    op.operands[i] = stablehlo.reshape(each.type, each)
            with mlir.before(op):
                op.operands[len(op.inputs)] = _all_in_or_all_out(op)
        for op in mlir.operations(
            module, "stablehlo.dynamic_slice", "stablehlo.dynamic_update_slice"
        ):
            for i in index_operands(op):
                with mlir.before(op):  # the interpreter takes an unsigned start for signed
                    op.operands[i] = narrow(op.operands[i])
        for op in mlir.operations(module, "stablehlo.convolution"):
            with mlir.before(op):  # or the interpreter would sum in the operands' type
                for i, operand in enumerate(op.operands):
                    op.operands[i] = convert(operand, op.result.type.element_type)
        for op in mlir.operations(module, "stablehlo.compare"):
            if "TOTALORDER" in str(op.compare_type):  # which the interpreter ignores
                direction = stablehlo.ComparisonDirectionAttr(op.comparison_direction).value
                with mlir.before(op):
                    left, right = map(ordered_as_integers, op.operands)
                    mlir.replace(op, [compare(left, direction, right)])
        inputs = [ir.Attribute.parse(literal(array)) for array in case.inputs]
        results = stablehlo.eval_module(module, inputs)
        return all(
            # Not by their bits alone: a sum's order decides the sign of a zero.
            got == ir.Attribute.parse(literal(want)) or _is_equal(got, want)
            for got, want in zip(results, case.expected, strict=True)
        )


def _all_in_or_all_out(scatter: ir.OpView) -> ir.Value:
    """Its indices. The interpreter would write part of a window that we, like XLA, skip whole."""
    n = stablehlo.ScatterDimensionNumbers(scatter.scatter_dimension_numbers)
    shape, sizes = scatter.inputs[0].type.shape, iter(n.update_window_dims)
    absent = n.inserted_window_dims + n.input_batching_dims
    lasts = [
        size - (1 if axis in absent else scatter.updates[0].type.shape[next(sizes)])
        for axis, size in enumerate(shape)
    ]
    indices = convert(scatter.scatter_indices, ir.IntegerType.get_signless(64))
    last = np.array([lasts[axis] for axis in n.scattered_dims_to_operand_dims], "int64")
    last = last.reshape(-1, *[1] * (indices.type.rank - n.index_vector_dim - 1))
    limits = np.broadcast_to(last, indices.type.shape or 1).reshape(indices.type.shape)
    limit = stablehlo.constant(ir.Attribute.parse(literal(limits)))
    is_in = stablehlo.and_(compare(indices, "GE", 0), compare(indices, "LE", limit))
    return stablehlo.select(is_in, indices, full_like(indices, -(1 << 30)))


def _is_equal(got: ir.DenseElementsAttr, want: np.ndarray) -> bool:
    is_plain = want.dtype.kind in "bc"
    return np.array_equal(np.asarray(got) if is_plain else mlir.bits_of(got).view(want.dtype), want)
