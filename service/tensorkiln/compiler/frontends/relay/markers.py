"""Two identities that JAX has no word for."""

from typing import Any

from jax.extend.core import Primitive
from jax.interpreters import mlir
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from tensorkiln.compiler.frontends.relay.values import Array
from tensorkiln.compiler.pins import PIN_TARGET, Pin

_resize, _pin = Primitive("assume_shape"), Primitive("pin")


def assume_shape(array: Array, shape: tuple[object, ...]) -> Array:
    """The same array, with other names for its symbolic sizes. The caller checks them."""
    return array if array.shape == shape else _resize.bind(array, shape=shape)


def pin(array: Array, where: Pin) -> Array:
    return _pin.bind(array, where=where)


def _lower_resize(context: Any, value: ir.Value, shape: tuple[object, ...]) -> list[ir.Value]:
    sizes = [n if isinstance(n, int) else ir.ShapedType.get_dynamic_size() for n in shape]
    wanted = ir.RankedTensorType.get(sizes, value.type.element_type)
    if wanted == value.type:
        return [value]
    zeros, ones = (mlir.eval_dynamic_shape_as_tensor(context, (n,) * len(shape)) for n in (0, 1))
    limits = mlir.eval_dynamic_shape_as_tensor(context, shape)
    return [stablehlo.real_dynamic_slice(wanted, value, zeros, limits, ones)]


def _lower_pin(_: Any, value: ir.Value, where: Pin) -> list[ir.Value]:
    config = ir.StringAttr.get(str(where))
    return [stablehlo.custom_call([value.type], [value], PIN_TARGET, backend_config=config)]


_resize.def_abstract_eval(lambda value, shape: value.update(shape=shape))
_pin.def_abstract_eval(lambda value, where: value)
mlir.register_lowering(_resize, _lower_resize)
mlir.register_lowering(_pin, _lower_pin)
