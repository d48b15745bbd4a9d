"""What is known of every tensor's sizes at a place in a program, and the checks behind it."""

from collections import ChainMap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import cf

from tensorkiln.compiler.backends.iree.passes.open_sizes.host import Host
from tensorkiln.compiler.expansions.open_sizes import symbolic
from tensorkiln.compiler.expansions.open_sizes.integers import Integers
from tensorkiln.compiler.expansions.open_sizes.symbolic import Size, compare

Shape = Sequence[Size]


def about(sizes: Shape) -> str:
    """The subject of a message, which names the inputs that they come from."""
    inputs = " and ".join(f"input {i}" for i in sorted(symbolic.inputs_of(sizes)))
    return f"the sizes of {inputs}" if inputs else "the sizes"


class Sizes:
    def __init__(self) -> None:
        self.host = Host()
        self.integers = Integers(lambda tensor, axis: self.of(tensor)[axis])
        self._shapes: dict[ir.Value, list[Size]] = {}
        self._equal_to: ChainMap[Size, Size] = ChainMap()
        self._checked: ChainMap[Size, None] = ChainMap()

    @contextmanager
    def scope(self) -> Iterator[None]:
        """For a block. It may never run, so what it checks is not known after it."""
        self._equal_to, self._checked = self._equal_to.new_child(), self._checked.new_child()
        with self.host.scope():
            yield
        self._equal_to, self._checked = self._equal_to.parents, self._checked.parents

    def of(self, tensor: ir.Value) -> list[Size]:
        if tensor not in self._shapes:
            self.measure(tensor, frozenset())
        return [self._known_as(size) for size in self._shapes[tensor]]

    def held_by(self, tensor: ir.Value) -> list[Size]:
        """The elements of a tensor of sizes."""
        return [self._known_as(size) for size in self.integers.of(tensor)]

    def measure(self, tensor: ir.Value, inputs: frozenset[int]) -> None:
        """For a tensor of which nothing is known but the inputs that it comes from."""
        self._shapes[tensor] = [
            size if size >= 0 else symbolic.measured(tensor, axis, inputs)
            for axis, size in enumerate(tensor.type.shape)
        ]

    def record(self, tensor: ir.Value, shape: Shape) -> ir.Value:
        self._shapes[tensor] = [
            size if fixed < 0 else self.same([fixed, size], "a result does not fit its type")
            for fixed, size in zip(tensor.type.shape, shape, strict=True)
        ]
        return tensor

    def same(self, sizes: Shape, otherwise: str) -> Size:
        """One size for several that must be equal."""
        for other in sizes[1:]:
            self.require(self._known_as(sizes[0]), "EQ", self._known_as(other), otherwise)
        return self._known_as(sizes[0])

    def same_shape(self, tensors: Sequence[ir.Value], otherwise: str) -> list[Size]:
        return [self.same(each, otherwise) for each in zip(*map(self.of, tensors), strict=True)]

    def require(self, a: Size, direction: str, b: Size, otherwise: str) -> None:
        """Without the check, IREE's kernels would read and write outside their buffers."""
        message = f"{about([a, b])} do not suit this program: {otherwise}"
        self.check(compare(a, direction, b), message)

    def check(self, holds: Size, message: str) -> None:
        if holds == 1 or holds in self._checked:
            return
        cf.AssertOp(self.host.truth(holds), message)
        self._checked[holds] = None
        for test in symbolic.variables(holds):
            if test.kind == "EQ" and holds == symbolic.alone(test):
                self._unite(*map(self._known_as, test.operands))

    def _unite(self, a: Size, b: Size) -> None:
        simpler, other = sorted([a, b], key=symbolic.variables)
        if simpler != other and not isinstance(other, int):
            self._equal_to[other] = simpler

    def _known_as(self, size: Size) -> Size:
        while size in self._equal_to:
            size = self._equal_to[size]
        return size
