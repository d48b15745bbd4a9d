"""The entry's signature: names and nesting from the HLO, tensors from what it was converted to."""

from collections.abc import Iterator, Sequence

from jaxlib.mlir import ir

from tensorkiln.compiler.frontends.hlo.syntax import shapes
from tensorkiln.compiler.frontends.hlo.syntax.tree import Computation
from tensorkiln.compiler.source import Position
from tensorkiln.compiler.types import is_token, node_of
from tensorkiln.schema.signature import Node, Signature, Token, Tuple


def signature_of(entry: Computation, names: Sequence[str], converted: ir.OpView) -> Signature:
    inputs, results = (
        (type_ for type_ in types if not is_token(type_))
        for types in (converted.type.inputs, converted.type.results)
    )
    return Signature(
        inputs=[
            _node(parameter.shape, inputs, parameter.at).model_copy(update={"name": name})
            for parameter, name in zip(entry.parameters, names, strict=True)
        ],
        output=_node(entry.root.shape, results, entry.root.at),
    )


def _node(shape: shapes.Shape, tensors: Iterator[ir.Type], at: Position) -> Node:
    if isinstance(shape, shapes.Tuple):
        return Tuple(items=[_node(item, tensors, at) for item in shape.items])
    return Token() if shape.element == "token" else node_of(next(tensors), at)
