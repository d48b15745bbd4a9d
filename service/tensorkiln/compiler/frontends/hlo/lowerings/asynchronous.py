"""An asynchronous operation runs whole at its start.

The start still gives the tuple that it declares, since a pipelined loop carries that tuple to a
`done` in another computation.
"""

from tensorkiln.compiler.frontends.hlo.opcodes import OPCODES
from tensorkiln.compiler.frontends.hlo.rewriting import Builder, rewrites
from tensorkiln.compiler.frontends.hlo.syntax.shapes import Array, Shape, Tuple
from tensorkiln.compiler.frontends.hlo.syntax.tree import Instruction

_WRAPPED = OPCODES - {"constant", "parameter"} | {"async"}
_SCHEDULING = (
    "async_execution_thread",
    "async_group_id",
    "cross_program_prefetch_index",
    "sharding",
)


@rewrites(*(f"{opcode}-{step}" for opcode in _WRAPPED for step in ("start", "update", "done")))
def run_synchronously(old: Instruction, build: Builder) -> Instruction:
    opcode, _, step = old.opcode.rpartition("-")
    # A start gives (operands, result, context...), but a copy's has its result first, and an
    # all-reduce's is the bare result.
    place = None if opcode == "all-reduce" else 0 if opcode == "copy" else 1
    if step == "start":
        return _start(old, build, opcode, place)
    if len(old.operands) != 1:
        raise old.error(f"takes 1 operand, not {len(old.operands)}")
    if step == "update" or place is None:
        return old.operands[0]
    return build.add("get-tuple-element", old.shape, old.operands[0], index=place)


def _start(old: Instruction, build: Builder, opcode: str, place: int | None) -> Instruction:
    if place is None:
        return _operation(old, build, opcode, old.shape)
    if not isinstance(old.shape, Tuple) or len(old.shape.items) < 2:
        raise old.error(f"gives a tuple of its operands and its result, not {old.shape}")
    result = _operation(old, build, opcode, old.shape.items[place])
    is_bare = len(old.operands) == 1 and (
        opcode == "copy" or not isinstance(old.shape.items[1 - place], Tuple)
    )
    operands = old.operands[0] if is_bare else build.pack(old.operands)
    pair = [operands, result] if place else [result, operands]
    return build.pack(pair + [_context(build, shape) for shape in old.shape.items[2:]])


def _operation(old: Instruction, build: Builder, opcode: str, shape: Shape) -> Instruction:
    if opcode == "async":
        return build.add("call", shape, *old.operands, to_apply=old.callee("calls"))
    made = build.add(opcode, shape, *old.operands)
    made.attributes = {k: v for k, v in old.attributes.items() if k not in _SCHEDULING}
    made.callees = old.callees
    return made


def _context(build: Builder, shape: Shape) -> Instruction:
    """The runtime's bookkeeping, whose value HLO leaves undefined."""
    if isinstance(shape, Array):
        return build.add("after-all", shape) if shape.element == "token" else build.filled(shape, 0)
    return build.pack([_context(build, item) for item in shape.items])
