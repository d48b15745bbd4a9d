"""A scan becomes a while loop over its dimension."""

from tensorkiln.compiler.frontends.hlo.checks.shapes import result_of_call
from tensorkiln.compiler.frontends.hlo.rewriting import Builder, rewrites
from tensorkiln.compiler.frontends.hlo.syntax.shapes import Array, Shape, Tuple, matches
from tensorkiln.compiler.frontends.hlo.syntax.tree import Instruction


@rewrites("scan")
def scans_to_loops(old: Instruction, build: Builder) -> Instruction:
    """Its operands are inputs and then carries; its results are outputs and then carries."""
    scan = _Scan(old)
    start = build.pack(
        [
            build.scalar("s32", 0),
            *(build.filled(shape, 0) for shape in scan.outputs),
            *old.operands[len(scan.inputs) :],
            *old.operands[: len(scan.inputs)],
        ]
    )
    if scan.length:
        start = build.add(
            "while",
            start.shape,
            start,
            condition=build.computation([start.shape], scan.goes_on),
            body=build.computation([start.shape], scan.step),
        )
    results = build.unpack(start)[1 : -len(scan.inputs)]
    return build.pack(results) if isinstance(old.shape, Tuple) else results[0]


class _Scan:
    """The loop's state is (steps done, outputs..., carries..., inputs...)."""

    def __init__(self, old: Instruction) -> None:
        self._callee, self._axis = old.callee("to_apply"), old.integer("dimensions")
        self._is_reverse = old.attributes.get("is_reverse") == "true"
        carried = old.integer("num_carries")
        operands = [operand.array for operand in old.operands]
        results = [shape for shape in _items(old.shape) if isinstance(shape, Array)]
        if not 0 <= carried < len(operands) or carried > len(results):
            raise old.error(f"cannot have {carried} carries")
        split = len(operands) - carried
        self.inputs, carries = operands[:split], operands[split:]
        self.outputs = results[: len(results) - carried]
        scanned = self.inputs + self.outputs
        if not all(shape.is_static and 0 <= self._axis < shape.rank for shape in scanned):
            raise old.error(f"needs arrays of fixed sizes that have a dimension {self._axis}")
        self.length = self.inputs[0].sizes[self._axis]
        if any(shape.sizes[self._axis] != self.length for shape in scanned):
            raise old.error(f"needs one size in dimension {self._axis} of its inputs and outputs")
        given = result_of_call(old, self._callee, [*map(self._row, self.inputs), *carries])
        wanted = Tuple((*map(self._row, self.outputs), *carries))
        if not matches(Tuple(_items(given)), wanted):
            raise old.error(f"needs '{self._callee.name}' to return {wanted}, not {given}")

    def goes_on(self, build: Builder, state: list[Instruction]) -> Instruction:
        done, length = build.unpack(state[0])[0], build.scalar("s32", self.length)
        return build.add("compare", Array("pred"), done, length, direction="LT")

    def step(self, build: Builder, state: list[Instruction]) -> Instruction:
        done, *values = build.unpack(state[0])
        outputs, inputs = values[: len(self.outputs)], values[-len(self.inputs) :]
        carries = values[len(outputs) : -len(inputs)]
        index, zero = done, build.scalar("s32", 0)
        if self._is_reverse:
            index = build.add("subtract", done.shape, build.scalar("s32", self.length - 1), done)

        def starts(value: Instruction) -> list[Instruction]:
            return [index if axis == self._axis else zero for axis in range(value.array.rank)]

        def read(value: Instruction) -> Instruction:
            slab = self._slab(value.array)
            taken = build.add(
                "dynamic-slice", slab, value, *starts(value), dynamic_slice_sizes=slab.sizes
            )
            return build.reshape(taken, self._row(value.array).dims)

        def write(value: Instruction, row: Instruction) -> Instruction:
            slab = build.reshape(row, self._slab(value.array).dims)
            return build.add("dynamic-update-slice", value.shape, value, slab, *starts(value))

        shape = self._callee.root.shape
        call = build.add("call", shape, *map(read, inputs), *carries, to_apply=self._callee)
        results = build.unpack(call) if isinstance(shape, Tuple) else [call]
        following = build.add("add", done.shape, done, build.scalar("s32", 1))
        return build.pack(
            [following, *map(write, outputs, results), *results[len(outputs) :], *inputs]
        )

    def _row(self, shape: Array) -> Array:
        return Array(shape.element, shape.dims[: self._axis] + shape.dims[self._axis + 1 :])

    def _slab(self, shape: Array) -> Array:
        return Array(shape.element, (*shape.dims[: self._axis], 1, *shape.dims[self._axis + 1 :]))


def _items(shape: Shape) -> tuple[Shape, ...]:
    return shape.items if isinstance(shape, Tuple) else (shape,)
