"""Writing a pass as a function of one instruction."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import wraps

from tensorkiln.compiler.frontends.hlo.syntax.shapes import Array, Shape, Tuple, listed, matches
from tensorkiln.compiler.frontends.hlo.syntax.tree import Computation, Instruction, Module, Values

Pass = Callable[[Module], None]


class Builder:
    """Makes instructions that stand for `old`, and so carry its name and position."""

    def __init__(self, module: Module, old: Instruction, into: list[Instruction]) -> None:
        self.module = module
        self._old = old
        self._into = into

    def upgraded(self, what: str) -> None:
        self.module.upgrades.setdefault(what, self._old.at)

    def add(
        self,
        opcode: str,
        shape: Shape,
        *operands: Instruction,
        **attributes: str | int | Iterable[int] | Computation,
    ) -> Instruction:
        made = Instruction(self._old.name, shape, opcode, self._old.at, list(operands))
        for key, value in attributes.items():
            if isinstance(value, Computation):
                made.callees[key] = [value]
            else:
                made.attributes[key] = str(value) if isinstance(value, str | int) else listed(value)
        self._into.append(made)
        return made

    def again(self, shape: Shape) -> Instruction:
        """The old instruction, for a rewrite that only adds to it."""
        self._into.append(replace(self._old, shape=shape))
        return self._into[-1]

    def scalar(self, element: str, value: int) -> Instruction:
        made = self.add("constant", Array(element))
        made.literal = Values(f"({value}, 0)" if element[0] == "c" else str(value), made.at)
        return made

    def filled(self, shape: Array, value: int) -> Instruction:
        return self.add("broadcast", shape, self.scalar(shape.element, value), dimensions=())

    def convert(self, value: Instruction, element: str) -> Instruction:
        if value.array.element == element:
            return value
        return self.add("convert", value.array.of(element), value)

    def reshape(self, value: Instruction, sizes: Iterable[int | None]) -> Instruction:
        shape = Array(value.array.element, tuple(sizes))
        return value if shape.dims == value.array.dims else self.add("reshape", shape, value)

    def transpose(self, value: Instruction, order: Sequence[int]) -> Instruction:
        if list(order) == sorted(order):
            return value
        shape = Array(value.array.element, tuple(value.array.dims[axis] for axis in order))
        return self.add("transpose", shape, value, dimensions=order)

    def slice(self, value: Instruction, spans: Sequence[tuple[int, int]]) -> Instruction:
        shape = Array(value.array.element, tuple(end - start for start, end in spans))
        if shape.dims == value.array.dims:
            return value
        return self.add("slice", shape, value, slice=listed(f"[{a}:{b}]" for a, b in spans))

    def pack(self, items: Sequence[Instruction]) -> Instruction:
        return self.add("tuple", Tuple(tuple(item.shape for item in items)), *items)

    def unpack(self, value: Instruction) -> list[Instruction]:
        if not isinstance(value.shape, Tuple):
            raise self._old.error(f"needs a tuple, but '{value.name}' is {value.shape}")
        return [
            self.add("get-tuple-element", shape, value, index=index)
            for index, shape in enumerate(value.shape.items)
        ]

    def computation(
        self, shapes: Sequence[Shape], body: Callable[["Builder", list[Instruction]], Instruction]
    ) -> Computation:
        """A new computation, whose root `body` makes from its parameters."""
        inner = Builder(self.module, self._old, [])
        parameters = [inner.add("parameter", shape) for shape in shapes]
        for number, parameter in enumerate(parameters):
            parameter.number = number
        made = Computation(self._old.name, self._old.at, inner._into, body(inner, parameters))
        self.module.computations.append(made)
        return made


Rewrite = Callable[[Instruction, Builder], Instruction | None]


def rewrites(*opcodes: str) -> Callable[[Rewrite], Pass]:
    """Make a pass that calls a function on each instruction with one of these opcodes.

    The function returns a value to use instead, or None to keep the instruction, which it may edit.
    """
    wanted = frozenset(opcodes)

    def decorate(rewrite: Rewrite) -> Pass:
        @wraps(rewrite)
        def run(module: Module) -> None:
            # A rewrite's new computations go in front of its own, as XLA wants callees first.
            pending, module.computations = module.computations, []
            for computation in pending:
                if any(each.opcode in wanted for each in computation.instructions):
                    _rewrite_body(module, computation, wanted, rewrite)
                module.computations.append(computation)

        return run

    return decorate


def require_result(instruction: Instruction, actual: Shape) -> None:
    if not matches(instruction.shape, actual):
        raise instruction.error(f"gives {actual}, but is declared {instruction.shape}")


def _rewrite_body(
    module: Module, computation: Computation, wanted: frozenset[str], rewrite: Rewrite
) -> None:
    kept: list[Instruction] = []
    replaced: dict[Instruction, Instruction] = {}
    for old in computation.instructions:
        if replaced:
            old.operands = [replaced.get(operand, operand) for operand in old.operands]
        new = rewrite(old, Builder(module, old, kept)) if old.opcode in wanted else None
        if new is None:
            kept.append(old)
        else:
            require_result(old, new.shape)
            replaced[old] = new
    computation.instructions = kept
    computation.root = replaced.get(computation.root, computation.root)
