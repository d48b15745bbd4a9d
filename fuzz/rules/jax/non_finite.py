"""NaNs and infinities, through the rules that give the same result for them in any order."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from fuzz.draw import Draw
from fuzz.rules.jax import contractions, elementwise, reductions, updates
from fuzz.rules.jax.calls import Call, result_of, rule
from fuzz.values import Value

_RULES = [
    *(elementwise.add, elementwise.subtract, elementwise.multiply, elementwise.affine),
    *(elementwise.extremum, elementwise.unary, elementwise.compare, elementwise.where),
    *(reductions.sum_, reductions.reduce, reductions.normalise, reductions.argmax),
    *(reductions.cumsum, reductions.cumulative, reductions.sort, reductions.argsort),
    *(contractions.matmul, contractions.pool, updates.combine_slice, updates.scatter_repeatedly),
]


@rule(weight=4, kinds="f")
def non_finite(d: Draw, x: Value) -> Call:
    """They go in before the other rule, and come out after it as whole numbers."""
    call = d.choice(_RULES)(d, x)
    result_of(d, call, x)
    # Few enough that a long reduction is not always NaN.
    marks = d.integers(x.shape, 0, d.one_of(4, 12, x.size + 3))
    specials = d.subset([np.nan, np.inf, -np.inf], 1)

    def function(a: Any, marked: Any, *extras: Any) -> Any:
        for number, special in enumerate(specials):
            a = jnp.where(marked == number, special, a)
        return jax.tree.map(_whole, call.function(a, *extras))

    return Call(function, max(call.bound, 103), [marks, *call.extras])


def _whole(a: Any) -> Any:
    return jnp.nan_to_num(a, nan=101, posinf=103, neginf=-103)
