"""Attributes that the converter would crash on, or drop although they change the result."""

import re
from collections.abc import Callable

from jaxlib.mlir import ir

from tensorkiln.compiler.frontends.hlo.syntax.shapes import Array, Tuple
from tensorkiln.compiler.frontends.hlo.syntax.tree import Instruction, Module
from tensorkiln.compiler.source import unsupported

_DILATION = re.compile(r"dilate=(?:1x)*+(?!1\b)")


def check_attributes(module: Module) -> None:
    for each in module.instructions():
        if rule := _RULES.get(each.opcode):
            rule(each)


def _custom_call(each: Instruction) -> None:
    target = each.attributes.get("custom_call_target", "")
    # The converter turns these into operations of their own, and reads their operand unchecked.
    if target.startswith('"mhlo.') and not each.operands:
        raise each.error(f"of {target} needs an operand")
    if target == '"TopK"':
        _top_k(each)
    config = each.attributes.get("backend_config", '""')
    if each.attributes.get("api_version") != "API_VERSION_TYPED_FFI" or config == '""':
        return
    try:
        if config.startswith('"'):
            config = config[1:-1].encode().decode("unicode_escape")
        ir.DictAttr(ir.Attribute.parse(config))
    except (ir.MLIRError, ValueError):
        raise each.error(f"of {target} needs an MLIR dictionary as its backend_config") from None


def _top_k(each: Instruction) -> None:
    """XLA's optimiser makes this call of a topk."""
    results = each.shape.items if isinstance(each.shape, Tuple) else ()
    shapes = [*(operand.shape for operand in each.operands), *results]
    arrays = [x for x in shapes if isinstance(x, Array) and x.rank and x.is_static]
    if len(results) != 2 or len(shapes) != 3 or len(arrays) != 3:
        raise each.error("of TopK takes one array, and gives its largest values and their indices")


def _select_and_scatter(each: Instruction) -> None:
    if _DILATION.search(each.attributes.get("window", "")):
        raise unsupported(f"{each} has a dilated window, which StableHLO cannot express", each.at)


_RULES: dict[str, Callable[[Instruction], object]] = {
    "concatenate": lambda each: each.integer("dimensions"),
    "custom-call": _custom_call,
    "select-and-scatter": _select_and_scatter,
    "sort": lambda each: each.integer("dimensions"),
}
