"""MLIR types, in the terms of a signature."""

from jaxlib.mlir import ir

from tensorkiln.compiler.source import Position, unsupported
from tensorkiln.schema.signature import Node, Tensor, Token, Tuple

DTYPES = {
    "i1": "bool",
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"ui{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "bf16": "bfloat16",
    "complex<f32>": "complex64",
    "complex<f64>": "complex128",
}


def is_token(type_: ir.Type) -> bool:
    return str(type_) in ("!stablehlo.token", "!mhlo.token")


def node_of(type_: ir.Type, at: Position | None = None) -> Node:
    """Describe a parameter's or result's type, or refuse one that cannot cross the boundary."""
    if isinstance(type_, ir.TupleType):
        return Tuple(items=[node_of(type_.get_type(i), at) for i in range(type_.num_types)])
    if is_token(type_):
        return Token()
    if not isinstance(type_, ir.RankedTensorType) or str(type_.element_type) not in DTYPES:
        raise unsupported(
            f"the entry takes or returns {type_}",
            at,
            help=f"its values must be ranked tensors of {', '.join(DTYPES)}",
        )
    shape = [None if type_.is_dynamic_dim(i) else size for i, size in enumerate(type_.shape)]
    return Tensor(dtype=DTYPES[str(type_.element_type)], shape=shape)
