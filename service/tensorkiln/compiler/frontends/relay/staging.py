"""From a JAX function to a module whose operations are located in the Relay text."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import func, stablehlo

from tensorkiln.compiler.calls import splice
from tensorkiln.compiler.frontends.relay.values import Array
from tensorkiln.compiler.mlir import functions, operations, position, replace
from tensorkiln.compiler.types import DTYPES
from tensorkiln.schema import signature

_SCOPES = re.compile(r'loc\("[^"\n]*(source-\d+:\d+:\d+)[^"\n]*"')
_ELEMENT_TYPES = {dtype: name for name, dtype in DTYPES.items()}


class Stage:
    """Builds `main`. Large constants go straight to MLIR, so JAX never copies or prints one."""

    def __init__(self, inputs: Sequence[signature.Tensor]) -> None:
        self.module = ir.Module.create()
        types = [_tensor_type(tensor.shape, tensor.dtype) for tensor in inputs]
        self._main = func.FuncOp("main", (types, []), ip=ir.InsertionPoint(self.module.body))
        self.end = func.ReturnOp([], ip=ir.InsertionPoint(self._main.add_entry_block()))
        places = [
            (i, axis)
            for i, each in enumerate(inputs)
            for axis, n in enumerate(each.shape)
            if n is None
        ]
        # JAX passes symbolic sizes first, sorted by name.
        names = [f"size{number:06}" for number in range(len(places))]
        self.sizes = dict(zip(places, jax.export.symbolic_shape(",".join(names)), strict=True))
        """The symbol for each `?`, by its input and axis."""
        self._specs = [
            jax.ShapeDtypeStruct(
                [self.sizes.get((i, axis), n) for axis, n in enumerate(each.shape)], each.dtype
            )
            for i, each in enumerate(inputs)
        ]

    def trace(self, function: Callable[..., Any], constants: Sequence[Array] = ()) -> ir.Module:
        """`function` takes the inputs' arrays and then the constants'."""
        specs = [jax.ShapeDtypeStruct(array.shape, array.dtype) for array in constants]
        with jax.enable_x64(True):
            traced = jax.jit(function, keep_unused=True).trace(self._specs, specs)
            # For no real platform, so that JAX uses plain operations and none of a CPU's libraries.
            text = traced.lower(lowering_platforms=("tensorkiln",)).as_text(debug_info=True)
        return ir.Module.parse(_SCOPES.sub(r'loc("\1"', text))

    def append(self, traced: ir.Module, constants: list[Array]) -> list[ir.Value]:
        """Add a traced function's operations to `main`. The constants are used up."""
        with ir.InsertionPoint(self.end):
            arguments = [*(self._size(*place) for place in self.sizes), *self._main.arguments]
            constants.reverse()
            while constants:
                arguments.append(_constant(constants.pop()))
        defined = functions(traced)
        pending = operations(defined["main"], "func.call")
        while pending:
            call = pending.pop()
            copy = defined[call.callee.value].operation.clone(False)
            # JAX shares one function among its calls, which come from different lines.
            if position(call.location):
                for op in operations(copy):
                    op.operation.location = call.location
            pending += operations(copy, "func.call")
            replace(call, splice(copy, call.operands, call))
        return splice(defined["main"].operation.detach_from_parent(), arguments, self.end)

    def finish(self, results: list[ir.Value]) -> None:
        func.ReturnOp(results, ip=ir.InsertionPoint(self.end))
        self.end.operation.erase()
        type_ = ir.FunctionType.get(self._main.type.inputs, [result.type for result in results])
        self._main.attributes["function_type"] = ir.TypeAttr.get(type_)

    def _size(self, index: int, axis: int) -> ir.Value:
        size = stablehlo.get_dimension_size(self._main.arguments[index], axis)
        return stablehlo.convert(_tensor_type([], "int64"), size)


def _tensor_type(shape: Sequence[int | None], dtype: str) -> ir.Type:
    sizes = "".join(f"{'?' if size is None else size}x" for size in shape)
    return ir.Type.parse(f"tensor<{sizes}{_ELEMENT_TYPES[dtype]}>")


def _constant(array: Array) -> ir.Value:
    type_ = _tensor_type(array.shape, array.dtype.name)
    bits = array.view(np.uint16) if array.dtype.name == "bfloat16" else array
    if array.dtype.name == "bool":
        return stablehlo.constant(ir.DenseElementsAttr.get(bits))
    return stablehlo.constant(ir.DenseElementsAttr.get(bits, type=type_))
