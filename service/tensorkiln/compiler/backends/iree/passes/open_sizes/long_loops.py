"""Stop a call whose loops are longer than its Vulkan driver will run.

Lavapipe ends a kernel's loops after 65,535 turns, without a word. A module cannot ask which driver
it has, so a call with a longer loop first has the device count past that number.
"""

from itertools import accumulate
from operator import mul

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import arith, cf, stablehlo

from tensorkiln.compiler.backends.iree.passes.open_sizes import linalg
from tensorkiln.compiler.backends.iree.passes.open_sizes.scalars import extract
from tensorkiln.compiler.backends.iree.passes.open_sizes.sizes import Shape, Sizes, about
from tensorkiln.compiler.expansions.layers import axes_of_product
from tensorkiln.compiler.expansions.open_sizes.symbolic import compare, product
from tensorkiln.compiler.expansions.tensors import i32, scalar

_SURE_TURNS = 65_000
_COUNTED = 1 << 17
_TOO_LONG = (
    "do not suit this Vulkan driver: it ends a loop after 65,535 turns, and {} takes more. "
    "Fix the sizes with `shapes`, and it is split up"
)


def check_loop_length(op: ir.OpView, sizes: Sizes) -> None:
    nest = [size for size in _loops(op, sizes) if size != 1]
    if (is_long := compare(sum(accumulate(nest, mul)), "GT", _SURE_TURNS)) == 0:
        return
    branch = ir.Operation.create("scf.if", [], [sizes.host.truth(is_long)], regions=2)
    with sizes.scope(), ir.InsertionPoint(branch.regions[0].blocks.append()):
        cf.AssertOp(_counts_right(sizes), f"{about(nest)} {_TOO_LONG.format(op.operation.name)}")
        ir.Operation.create("scf.yield")


def _loops(op: ir.OpView, sizes: Sizes) -> Shape:
    """The lengths of those that one thread runs, outermost first."""
    match op.operation.name.removeprefix("stablehlo."):
        case "reduce":
            return [sizes.of(op.inputs[0])[axis] for axis in sorted(op.dimensions)]
        case "reduce_window":
            return list(op.window_dimensions)
        case "dot" | "dot_general":
            return [product(sizes.of(op.lhs)[axis] for axis in axes_of_product(op)[0])]
        case "convolution" | "dynamic_conv":
            n = stablehlo.ConvDimensionNumbers(op.dimension_numbers)
            axes = [*n.kernel_spatial_dimensions, n.kernel_input_feature_dimension]
            return [sizes.of(op.rhs)[axis] for axis in axes]
        case "scatter" if not (op.unique_indices and op.unique_indices.value):
            return sizes.of(op.updates[0])[:1]  # it is of whole rows by now
    return []


def _counts_right(sizes: Sizes) -> ir.Value:
    ones = linalg.hidden(sizes, linalg.filled(sizes, [_COUNTED], scalar(1)))
    zero = linalg.filled(sizes, [], scalar(0))
    [count] = linalg.generic(sizes, [(ones, ["d0"])], [zero], lambda a, b: [arith.addi(a, b)], 1)
    return arith.cmpi(arith.CmpIPredicate.eq, extract(count), arith.constant(i32(), _COUNTED))
