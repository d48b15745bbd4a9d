"""Tuples and tokens stand only where they may. XLA aborts on one where it expects an array."""

from tensorkiln.compiler.frontends.hlo.opcodes import COLLECTIVES
from tensorkiln.compiler.frontends.hlo.syntax.shapes import Array, Shape, Tuple
from tensorkiln.compiler.frontends.hlo.syntax.tree import Instruction, Module

_ANY_SHAPE = COLLECTIVES | {
    *("add-dependency", "after-all", "bitcast", "call", "conditional", "constant", "copy"),
    *("custom-call", "domain", "fusion", "get-tuple-element", "opt-barrier", "parameter"),
    *("tuple", "while"),
}
_RESULTS = {"batch-norm-grad": 3, "batch-norm-training": 3, "topk": 2}
_OPERANDS_PER_RESULT = {"reduce": 2, "reduce-window": 2, "scatter": 2, "sort": 1}


def check_arrays(module: Module) -> None:
    for each in module.instructions():
        if each.opcode in _ANY_SHAPE:
            continue
        for operand in each.operands:
            if not _is_array(operand.shape):
                raise each.error(f"takes arrays, but '{operand.name}' is {operand.shape}")
        count = _result_count(each)
        if count == 1 and _is_array(each.shape):
            continue
        items = each.shape.items if isinstance(each.shape, Tuple) else ()
        may_be_tuple = count > 1 or each.opcode in _OPERANDS_PER_RESULT
        if not (may_be_tuple and len(items) == count and all(map(_is_array, items))):
            gives = "an array" if count == 1 else f"a tuple of {count} arrays"
            raise each.error(f"gives {gives}, but is declared {each.shape}")


def _is_array(shape: Shape) -> bool:
    return isinstance(shape, Array) and shape.element != "token"


def _result_count(each: Instruction) -> int:
    if each.opcode in _OPERANDS_PER_RESULT:
        return len(each.operands) // _OPERANDS_PER_RESULT[each.opcode]
    if isinstance(each.shape, Tuple) and each.opcode == "rng-bit-generator":
        return 2
    if isinstance(each.shape, Tuple) and each.opcode == "scan":
        return len(each.shape.items)
    return _RESULTS.get(each.opcode, 1)
