"""Operations on element types that HLO allows, or once allowed, and StableHLO does not."""

from tensorkiln.compiler.frontends.hlo.rewriting import Builder, rewrites
from tensorkiln.compiler.frontends.hlo.syntax.tree import Instruction
from tensorkiln.compiler.source import unsupported


@rewrites("abs", "bitcast-convert", "convert", "imag", "iota", "real", "sign")
def widen_element_rules(old: Instruction, build: Builder) -> Instruction | None:
    result = old.array
    if old.opcode == "iota":
        is_pred = result.element == "pred" and result.is_static
        return build.convert(build.again(result.of("s32")), "pred") if is_pred else None
    value = old.operands[0]
    source = value.array
    match old.opcode, source.element[0]:
        case ("abs", "u") | ("real", "s" | "u"):
            return value
        case ("imag", "s" | "u"):
            return build.filled(source, 0)
        case ("sign", "u"):
            return build.add("minimum", source, value, build.filled(source, 1))
        case ("convert", "c") if result.element == "pred":  # the converter segfaults on this
            zeros = build.filled(source, 0)
            return build.add("compare", source.of("pred"), value, zeros, direction="NE")
        case ("convert", _) if result.element == "pred" and (
            None in source.dims or len(source.bounded) > 1
        ):
            # The converter would compare with a constant of this shape, which it cannot make.
            raise unsupported(
                f"{old} of {source} to pred needs fixed sizes", old.at, "compare with zeros instead"
            )
        case ("bitcast-convert", "p") if result.element != "pred":  # a byte in HLO, a bit in MLIR
            old.operands = [build.convert(value, "u8")]
    return None
