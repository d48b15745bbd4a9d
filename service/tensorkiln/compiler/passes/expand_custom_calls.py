"""Write out the custom calls that only name something plain StableHLO can say."""

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from tensorkiln.compiler.calls import splice
from tensorkiln.compiler.mlir import (
    before,
    entries,
    functions,
    operations,
    position,
    replace,
    zeros,
)
from tensorkiln.compiler.program import Program
from tensorkiln.compiler.source import invalid
from tensorkiln.compiler.types import is_dynamic


def expand_custom_calls(program: Program) -> None:
    for op in operations(program.module, "stablehlo.custom_call"):
        if any(is_dynamic(value.type) for value in [*op.operands, *op.results]):
            continue
        with before(op):
            if op.call_target_name.value == "AllocateBuffer":
                replace(op, [zeros(result.type) for result in op.results])
            elif op.call_target_name.value == "ApproxTopK":
                replace(op, _exact_top_k(op, functions(program.module)))


def _exact_top_k(op: ir.OpView, defined: dict[str, ir.OpView]) -> list[ir.Value]:
    """The exact answer meets every recall target. XLA gives it too, except on a TPU."""
    config = entries(op, "mhlo.backend_config") | entries(op, "backend_config")
    called = [defined.get(name.value) for name in op.called_computations or []]
    is_whole = isinstance(config.get("reduction_dim"), ir.IntegerAttr) and len(called) == 1
    if not is_whole or called[0] is None or not 0 < 2 * len(op.results) == len(op.operands):
        raise invalid(
            "ApproxTopK needs a reduction_dim, a comparator, and two operands for each result",
            position(op.location),
        )
    operands = list(op.operands)[: len(op.results)]
    sort = stablehlo.SortOp(
        [operand.type for operand in operands],
        operands,
        dimension=config["reduction_dim"].value,
        is_stable=True,
    )
    block = sort.comparator.blocks.append(*called[0].type.inputs)
    with ir.InsertionPoint(block):
        end = stablehlo.ReturnOp([])
    with ir.InsertionPoint(end):
        stablehlo.ReturnOp(splice(called[0].operation.clone(False), block.arguments, end))
    end.operation.erase()
    shape = op.results[0].type.shape
    return [stablehlo.slice(x, [0] * len(shape), shape, [1] * len(shape)) for x in sort.results]
