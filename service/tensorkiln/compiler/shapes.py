"""The `shapes` option: fixing sizes that a program leaves open."""

from collections.abc import Mapping, Sequence

from tensorkiln.compiler.source import invalid
from tensorkiln.schema.signature import Tensor


def fixed_inputs(inputs: Sequence[Tensor], shapes: Mapping[str, list[int]]) -> list[Tensor]:
    """The flat inputs, each given the shape that `shapes` holds for its name or its index."""
    index_of = {tensor.name: i for i, tensor in enumerate(inputs) if tensor.name}
    index_of |= {str(i): i for i in range(len(inputs))}
    fixed = list(inputs)
    for key, shape in shapes.items():
        index = index_of.get(key.removeprefix("%"))
        if index is None:
            known = ", ".join(tensor.name or str(i) for i, tensor in enumerate(inputs[:20]))
            raise invalid(f"shapes: there is no input {key!r}; the inputs are {known or 'none'}")
        declared = fixed[index]
        if len(shape) != len(declared.shape) or any(
            size not in (None, given) for size, given in zip(declared.shape, shape, strict=True)
        ):
            raise invalid(f"shapes: {shape} does not fit input {key!r}, which is {declared}")
        fixed[index] = declared.model_copy(update={"shape": list(shape)})
    return fixed
