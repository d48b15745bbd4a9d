"""Many operations in one program, on values that include the awkward ones."""

import jax
import ml_dtypes
import numpy as np

_ELEMENTS = {
    "bool": "i1",
    "bfloat16": "bf16",
    "complex64": "complex<f32>",
    "complex128": "complex<f64>",
}


def type_of(array):
    name = array.dtype.name
    element = name.replace("uint", "ui").replace("int", "i").replace("float", "f")
    return f"tensor<{''.join(f'{size}x' for size in array.shape)}{_ELEMENTS.get(name, element)}>"


def program_of(lines, *arguments):
    """A function of %a, %b..., whose types are $a, $b..., giving the unnamed lines' results."""
    types = dict(zip("abcdef", map(type_of, arguments), strict=False))
    body, results = [], {}
    for number, line in enumerate(lines):
        for name, type_ in types.items():
            line = line.replace(f"${name}", type_)
        if not line.startswith("%"):
            given = line.rpartition("-> ")[2].strip("()").split(", ")
            results |= {f"%r{number}#{i}": type_ for i, type_ in enumerate(given)}
            line = f"%r{number}:{len(given)} = {line}"
        body.append(line)
    parameters = ", ".join(f"%{name}: {type_}" for name, type_ in types.items())
    returned = ", ".join(results.values())
    head = f"func.func @main({parameters}) -> ({returned}) {{"
    return "\n".join([head, *body, f"return {', '.join(results)} : {returned}", "}"])


def run(compiler, lines, *arguments):
    return jax.tree.leaves(compiler.load(program_of(lines, *arguments))(*arguments))


def run_traced(compiler, function, *arguments):
    """Our results for a JAX function, which is lowered to plain StableHLO."""
    with jax.enable_x64(True):
        traced = jax.jit(function, keep_unused=True).trace(*arguments)
        text = traced.lower(lowering_platforms=("plain",)).as_text()
    return jax.tree.leaves(compiler.load(text)(*arguments))


def on_xla(function, *arguments):
    with jax.enable_x64(True):
        return [np.asarray(leaf) for leaf in jax.tree.leaves(jax.jit(function)(*arguments))]


def unary(name, result="$a"):
    return f'"{name if "." in name else f"stablehlo.{name}"}"(%a) : ($a) -> {result}'


def binary(name):
    return f'"stablehlo.{name}"(%a, %b) : ($a, $b) -> $a'


def awkward(dtype, drawn):
    """Special values, and `drawn` more of every magnitude."""
    limits, random = ml_dtypes.finfo(dtype), np.random.default_rng(0)
    special = [0, 0.5, 1, 2, 3, 1e-3, 10, 89, 711, np.pi, np.inf, float(limits.max)]
    spread = random.uniform(1, 2, drawn) * 2.0 ** random.integers(
        limits.minexp + 1, limits.maxexp - 1, drawn
    )
    positive = np.array([*special, *spread, *random.uniform(0, 4, drawn)])
    return np.array([*positive, *-positive, np.nan]).astype(dtype)


def pairs(values):
    return [grid.ravel() for grid in np.meshgrid(values, values)]


def exactly(function, *arguments):
    """A NumPy function, computed in extended precision and then rounded."""
    dtype = arguments[0].dtype
    wide = np.complex128 if dtype.kind == "c" else np.float64
    wider = np.clongdouble if dtype.kind == "c" else np.longdouble
    with np.errstate(all="ignore"):
        return (
            function(*(x.astype(wide).astype(wider) for x in arguments)).astype(wide).astype(dtype)
        )


def assert_within_ulps(got, want, ulps, label=""):
    """Infinities, NaNs and zeros' signs must match. Subnormal numbers may be flushed."""
    assert (got.dtype, got.shape) == (want.dtype, want.shape), label
    limits = ml_dtypes.finfo(want.dtype)
    got, want = (x.astype(np.promote_types(x.dtype, np.float64)) for x in (got, want))
    np.testing.assert_allclose(
        got, want, rtol=ulps * float(limits.eps), atol=float(limits.tiny), err_msg=label
    )
    if want.dtype.kind == "f":
        zeros = (want == 0) & (got == 0)
        np.testing.assert_array_equal(np.signbit(got[zeros]), np.signbit(want[zeros]), label)
