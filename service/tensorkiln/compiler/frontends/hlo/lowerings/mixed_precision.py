"""HLO lets one operation mix floating-point types, and StableHLO does not: widen, then round."""

from tensorkiln.compiler.frontends.hlo.opcodes import BINARY, UNARY
from tensorkiln.compiler.frontends.hlo.rewriting import Builder, rewrites
from tensorkiln.compiler.frontends.hlo.syntax.shapes import BITS, Array, Tuple
from tensorkiln.compiler.frontends.hlo.syntax.tree import Instruction

_BFLOAT16_MIX = {"bf16", "f32"}
_MOVERS = (
    *("broadcast", "clamp", "concatenate", "copy", "dynamic-slice", "dynamic-update-slice"),
    *("gather", "pad", "reshape", "reverse", "select", "slice", "transpose"),
)


@rewrites(*UNARY, *BINARY, *_MOVERS)
def unmix_precision(old: Instruction, build: Builder) -> Instruction | None:
    if isinstance(result := old.shape, Tuple):
        return None
    floats = [operand for operand in old.operands if operand.array.is_float]
    given = {operand.array.element for operand in floats}
    mixed = given | {result.element} if result.is_float else given
    if len(mixed) < 2:
        return None
    wide = _widest(mixed)
    # Only XLA's bfloat16 passes change a result's type. Any other is a slip, to be reported.
    if mixed != _BFLOAT16_MIX and (wide not in given or result.element not in (wide, "pred")):
        return None
    old.operands = [build.convert(each, wide) if each in floats else each for each in old.operands]
    if not result.is_float or result.element == wide:
        return None
    return build.convert(build.again(result.of(wide)), result.element)


@rewrites("dot", "convolution")
def unmix_products(old: Instruction, build: Builder) -> None:
    """These two may have operands of any two types, and a result of a third."""
    elements = {operand.array.element for operand in old.operands}
    if len(elements) > 1:
        wide = _widest(elements | {old.array.element})
        if Array(wide).is_float == old.array.is_float and BITS[wide] == BITS[old.array.element]:
            wide = old.array.element
        old.operands = [build.convert(operand, wide) for operand in old.operands]


@rewrites("reduce", "reduce-window")
def unmix_reductions(old: Instruction, build: Builder) -> Instruction | None:
    """The reducer's own type is the one that the values are combined in."""
    result, reducer = old.shape, old.callee("to_apply").root.shape
    if isinstance(result, Tuple) or isinstance(reducer, Tuple):
        return None
    shapes = [result, reducer, *(operand.array for operand in old.operands)]
    if {shape.element for shape in shapes} != _BFLOAT16_MIX:
        return None
    old.operands = [build.convert(operand, reducer.element) for operand in old.operands]
    return build.convert(build.again(result.of(reducer.element)), result.element)


def _widest(elements: set[str]) -> str:
    """Complex over floating-point over integer, and then by width."""
    ranked = sorted(elements, key=lambda e: (e[0] == "c", Array(e).is_float, BITS[e], e))
    widest, other = ranked[-1], ranked[-2]
    if Array(other).is_float and BITS[other] == BITS[widest] < 32:
        return "f32"  # two floats of one width, neither of which holds the other
    return widest
