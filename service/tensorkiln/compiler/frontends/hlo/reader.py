"""HLO text, to a program, by XLA's own parser and converter."""

import re
from typing import Any

import ml_dtypes  # noqa: F401  (XLA imports it on first use, which would be in every child)
from jaxlib import _hlo, _jax
from jaxlib.mlir import ir

from tensorkiln.compiler.mlir import diagnosed
from tensorkiln.compiler.program import Program
from tensorkiln.compiler.request import Request
from tensorkiln.compiler.source import Position, invalid, unsupported
from tensorkiln.schema.signature import Node, Signature, Tensor, Token, Tuple


def read(request: Request) -> Program:
    source = request.sources[0]
    if request.options.entry:
        raise unsupported("the `entry` option is not implemented for HLO")
    text = source.read_text()
    if (elided := text.find("{...}")) >= 0:
        at = Position(
            source.name, text.count("\n", 0, elided) + 1, elided - text.rfind("\n", 0, elided)
        )
        raise invalid("the values of a constant were elided ({...}) when this text was printed", at)
    try:
        proto = _hlo.hlo_module_from_text(text).as_serialized_hlo_module_proto()
        converted = _jax.mlir.hlo_to_stablehlo(proto)
    except _jax.JaxRuntimeError as error:
        if place := re.search(r"was parsing (\d+):(\d+): error: (.*)", str(error)):
            raise invalid(place[3], Position(source.name, int(place[1]), int(place[2]))) from None
        raise invalid(str(error)) from None
    shape = _hlo.XlaComputation(proto).program_shape()
    signature = Signature(
        inputs=[_node(s) for s in shape.parameter_shapes()], output=_node(shape.result_shape())
    )
    with diagnosed():
        return Program(ir.Module.parse(converted), "main", signature)


def _node(shape: Any) -> Node:
    if shape.is_tuple():
        return Tuple(items=[_node(item) for item in shape.tuple_shapes()])
    if shape.is_token():
        return Token()
    return Tensor(dtype=shape.numpy_dtype().name, shape=list(shape.dimensions()))
