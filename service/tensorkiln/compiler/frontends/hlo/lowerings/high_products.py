"""An integer product's high half, which the converter lacks, by long multiplication."""

from tensorkiln.compiler.frontends.hlo.rewriting import Builder, require_result, rewrites
from tensorkiln.compiler.frontends.hlo.syntax.shapes import BITS
from tensorkiln.compiler.frontends.hlo.syntax.tree import Instruction


@rewrites("mulhi")
def expand_high_products(old: Instruction, build: Builder) -> Instruction:
    shape = old.array
    for operand in old.operands:
        require_result(old, operand.shape)
    if shape.element[0] not in "su" or not shape.is_static:
        raise old.error(f"takes integers of fixed sizes, not {shape}")

    def apply(opcode: str, left: Instruction, right: Instruction) -> Instruction:
        return build.add(opcode, shape, left, right)

    bits = BITS[shape.element]
    half, mask = build.filled(shape, bits // 2), build.filled(shape, 2 ** (bits // 2) - 1)
    shift = "shift-right-arithmetic" if shape.element[0] == "s" else "shift-right-logical"
    a_low, b_low = (apply("and", operand, mask) for operand in old.operands)
    a_high, b_high = (apply(shift, operand, half) for operand in old.operands)
    carry = apply("shift-right-logical", apply("multiply", a_low, b_low), half)
    first = apply("add", apply("multiply", a_high, b_low), carry)
    second = apply("add", apply("multiply", a_low, b_high), apply("and", first, mask))
    carries = apply("add", apply(shift, first, half), apply(shift, second, half))
    return apply("add", apply("multiply", a_high, b_high), carries)
