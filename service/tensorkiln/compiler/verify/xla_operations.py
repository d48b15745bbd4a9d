"""The reference evaluator's arithmetic: XLA compiles an operation alone, without its libraries."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import func, stablehlo

from tensorkiln.compiler.assertions import assert_in_xla
from tensorkiln.compiler.calls import unfused_in_xla
from tensorkiln.compiler.mlir import (
    CONTROL_FLOW,
    before,
    canonical_text,
    copy_operation,
    first_error,
    inputs_of,
    operations,
    position,
)
from tensorkiln.compiler.source import unsupported
from tensorkiln.compiler.types import DTYPES, byte_size
from tensorkiln.runtime.values import Array
from tensorkiln.runtime.xla_module import execute
from tensorkiln.system.jaxlib_private import Executable, XlaError, load_lapack

_OPTIONS = {
    "xla_allow_excess_precision": False,
    "xla_backend_optimization_level": 1,
    "xla_cpu_experimental_ynn_fusion_type": "",
    "xla_cpu_parallel_codegen_split_count": 1,
}
_MAX_INLINED_BYTES = 256
MAX_ARRAY_BYTES = 1 << 30


class Kernel:
    """One operation as a function of its own. A `return` gives its operands."""

    def __init__(
        self, op: ir.OpView, is_stored: Callable[[ir.Value], bool], is_resumed: bool = False
    ) -> None:
        """The operations that make a value which is not stored are compiled in."""
        self._op, self._is_stored = op, is_stored
        self._module = ir.Module.create()
        main = func.FuncOp("main", ([], []), ip=ir.InsertionPoint(self._module.body))
        self._block = main.add_entry_block()
        self._copies: dict[ir.Value, ir.Value] = {}
        self.inputs: list[ir.Value] = []
        self._copy_makers(op)
        if op.operation.name.endswith(".return"):
            results = [self._copies[value] for value in op.operands]
        else:
            copy = copy_operation(op, self._block, self._copies)
            results = list(copy.results)
            if is_resumed:
                for index, value in enumerate(op.operands):
                    copy.operands[index] = self._block.add_argument(value.type, value.location)
        func.ReturnOp(results, ip=ir.InsertionPoint(self._block))
        types = [each.type for each in self._block.arguments], [each.type for each in results]
        main.function_type = ir.TypeAttr.get(ir.FunctionType.get(*types))

    def __call__(
        self, values: Mapping[ir.Value, Array], state: Sequence[Array] = ()
    ) -> list[Array]:
        return execute(self._executable, [*(values[value] for value in self.inputs), *state])

    def _copy_makers(self, op: ir.OpView) -> None:
        """Depth first, with a stack of our own: a chain may be longer than Python's."""
        pending = [op]
        while pending:
            user = pending[-1]
            missing = [value for value in inputs_of(user) if value not in self._copies]
            if made := next((each for each in missing if self._is_copied(each, user)), None):
                pending.append(made.owner)
                continue
            for value in missing:
                self._copies[value] = self._block.add_argument(value.type, value.location)
                self.inputs.append(value)
            if pending.pop() is not op:
                copy = copy_operation(user, self._block, self._copies)
                self._copies.update(zip(user.results, copy.results, strict=True))

    def _is_copied(self, value: ir.Value, user: ir.OpView) -> bool:
        """XLA must see the constants that give a size, start a reduction or serve a region."""
        needs_constants = len(user.regions) or "dynamic" in user.operation.name
        if needs_constants and isinstance(value.owner, stablehlo.ConstantOp):
            return byte_size(value.type) <= _MAX_INLINED_BYTES or not self._is_stored(value)
        return not self._is_stored(value)

    @cached_property
    def _executable(self) -> Executable:
        assert_in_xla(self._module)
        _prevent_fusion(self._module)
        try:
            return _compile(canonical_text(self._module))
        except XlaError as error:
            raise unsupported(
                f"the reference cannot evaluate this: {first_error(str(error))[0]}",
                position(self._op.location),
            ) from None


def resume_loop(
    op: ir.OpView, state: Sequence[Array], values: Mapping[ir.Value, Array]
) -> list[Array]:
    """The rest of a `while`, from this state."""
    return Kernel(op, values.__contains__, is_resumed=True)(values, state)


def fits_an_array(value: ir.Value) -> bool:
    """Not a tuple, a type under a byte, a bounded size, or a broadcast that fills the memory."""
    type_ = value.type
    return (
        isinstance(type_, ir.RankedTensorType)
        and type_.has_static_shape
        and str(type_.element_type) in DTYPES
        and byte_size(type_) <= MAX_ARRAY_BYTES
    )


def _prevent_fusion(module: ir.Module) -> None:
    """Within loops and branches. Turning XLA's fusion pass off would lose some transposes."""
    for op in operations(module):
        if op.results and op.operation.parent.name in CONTROL_FLOW:
            for index, value in enumerate(op.operands):
                if fits_an_array(value) and not isinstance(value.owner, stablehlo.ConstantOp):
                    with before(op):
                        op.operands[index] = unfused_in_xla(value, module)


@lru_cache(maxsize=1024)
def _compile(text: str) -> Executable:
    if "lapack_" in text:
        load_lapack()
    return Executable.compile(text, _OPTIONS)
