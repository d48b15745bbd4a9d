"""Write short counted loops out, so that their steps need no turn through the host."""

from jaxlib.mlir import ir

from tensorkiln.compiler.mlir import before, operations, replace
from tensorkiln.compiler.passes.numerics.constants import constant_of
from tensorkiln.compiler.passes.simplify import simplify
from tensorkiln.compiler.passes.structure.regions import body_of, returned
from tensorkiln.compiler.passes.structure.tensors import maker, scalar
from tensorkiln.compiler.program import Program

_MOST_TURNS = 64
_MOST_OPERATIONS = 4096


def has_short_loop(program: Program) -> bool:
    return any(map(_short_count, operations(program.module, "stablehlo.while")))


def unroll_short_loops(program: Program) -> None:
    for loop in operations(program.module, "stablehlo.while"):
        if counted := _short_count(loop):
            index, turns = counted
            state, element = list(loop.operands), loop.operands[index].type.element_type
            with before(loop):
                for turn in turns:
                    state[index] = scalar(turn, element)
                    state = list(body_of(loop, 1)(*state))
            replace(loop, state)
    simplify(program)


def _short_count(loop: ir.OpView) -> tuple[int, range] | None:
    """Which value of the state counts up by one to a constant, and its value at each turn."""
    test = maker(returned(loop.cond)[0], "stablehlo.compare")
    state = list(loop.cond.blocks[0].arguments)
    if not test or not str(test.comparison_direction).endswith("LT>") or test.lhs not in state:
        return None
    index = state.index(test.lhs)
    step = maker(returned(loop.body)[index], "stablehlo.add")
    if not step or step.lhs != loop.body.blocks[0].arguments[index] or _integer(step.rhs) != 1:
        return None
    first, end = _integer(loop.operands[index]), _integer(test.rhs)
    if first is None or end is None:
        return None
    is_short = end - first <= min(_MOST_TURNS, _MOST_OPERATIONS // len(operations(loop)))
    return (index, range(first, end)) if is_short else None


def _integer(value: ir.Value) -> int | None:
    if str(value.type) not in ("tensor<i32>", "tensor<i64>"):
        return None
    held = constant_of(value)
    return None if held is None else int(held[0])
