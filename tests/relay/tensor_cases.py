"""The operators without a window, against NumPy."""

import math

import numpy as np

from tests.relay.batching import Case, f32, floats, i32, integers

A, B, CUBE = floats(2, 3), floats(3), floats(2, 3, 4)
UNIT = floats(5, low=0.1, high=0.9)
P, Q = i32([-7, 7, -7, 7, 3, 0]), i32([2, -2, -2, 2, 3, 5])
YES, NO = np.array([True, True, False, False]), np.array([True, False, True, False])
HALVES = f32([-2.5, -1.5, -0.5, 0.49999997, 0.5, 1.5, 2.5, 2.7])
ODD = f32([1, np.inf, -np.inf, np.nan])
TIES = f32([[1, 3, 3, 0], [2, 2, -1, -1]])
erf = np.vectorize(math.erf, otypes=["float32"])


def elementwise():
    same = ["exp", "log", "log2", "log10", "sqrt", "sin", "cos", "tan", "sinh", "cosh", "tanh"]
    for name in same:
        yield Case(f"{name}($0)", [UNIT], getattr(np, name)(UNIT))
    for name in ("asin", "acos", "atan", "asinh", "atanh"):
        yield Case(f"{name}($0)", [UNIT], getattr(np, name)(UNIT))
    yield Case("acosh($0 + 1f)", [UNIT], np.acosh(UNIT + 1))
    yield Case("(rsqrt($0), sigmoid($0))", [UNIT], (UNIT**-0.5, 1 / (1 + np.exp(-UNIT))))
    yield Case("(erf($0), fast_erf($0))", [A], (erf(A), erf(A)))
    yield Case("(fast_exp($0), fast_tanh($0))", [A], (np.exp(A), np.tanh(A)))
    for name in (
        "abs",
        "negative",
        "sign",
        "copy",
        "floor",
        "ceil",
        "trunc",
        "zeros_like",
        "ones_like",
    ):
        yield Case(f"{name}($0)", [HALVES], getattr(np, name)(HALVES))
    yield Case("(round($0), round($1))", [HALVES, P], (f32([-3, -2, -1, 0, 1, 2, 3, 3]), P))
    for name in ("isnan", "isinf", "isfinite"):
        yield Case(f"{name}($0)", [ODD], getattr(np, name)(ODD))
    for name in ("add", "subtract", "multiply", "divide", "maximum", "minimum", "floor_divide"):
        yield Case(f"{name}($0, $1)", [A, B], getattr(np, name)(A, B))
    for name in ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal"):
        yield Case(f"{name}($0, $1)", [P, Q], getattr(np, name)(P, Q))
    for name in ("and", "or", "xor"):
        yield Case(f"logical_{name}($0, $1)", [YES, NO], getattr(np, f"logical_{name}")(YES, NO))
        yield Case(f"bitwise_{name}($0, $1)", [P, Q], getattr(np, f"bitwise_{name}")(P, Q))
    yield Case("(logical_not($0), bitwise_not($1))", [YES, P], (~YES, ~P))
    yield Case("(left_shift($0, 2), right_shift($0, 1))", [P], (P << 2, P >> 1))
    yield Case("(divide($0, $1), -7 / 2)", [P, Q], (i32([-3, -3, 3, 3, 1, 0]), i32(-3)))
    yield Case("(floor_divide($0, $1), floor_mod($0, $1))", [P, Q], (P // Q, P % Q))
    yield Case("(mod($0, $1), trunc_mod($2, $3))", [P, Q, A, B], (np.fmod(P, Q), np.fmod(A, B)))
    yield Case("(trunc_divide($0, $1), floor_mod($0, $1))", [A, B], (np.trunc(A / B), A % B))
    yield Case("(power($0, $0), power($1, 3f))", [UNIT, A], (UNIT**UNIT, A**3))
    yield Case("where($0 > 0f, $1, 7f)", [A, B], np.where(A > 0, B, f32(7)))
    yield Case("clip($0, a_min=-1f, a_max=1.79769e+308f)", [A], np.maximum(A, -1))
    yield Case("clip($0, a_min=-3f, a_max=inff)", [P], np.maximum(P, -3))
    yield Case("nn.relu($0)", [A], np.maximum(A, 0))
    yield Case("nn.leaky_relu($0)", [A], np.where(A > 0, A, A / 4))
    yield Case("nn.leaky_relu($0, alpha=0.1f)", [A], np.where(A > 0, A, A / 10))
    yield Case('cast($0, dtype="int8")', [HALVES], HALVES.astype("int8"))
    yield Case('(cast($0, dtype="bool"), cast_like($0, $1))', [P, A], (P != 0, f32(P)))
    yield Case('reinterpret($0, dtype="int32")', [A], A.view("int32"))
    hinted = "on_device(device_copy($0, src_dev_type=1, dst_dev_type=2), device_type=2)"
    yield Case(f'annotation.cast_hint(annotation.stop_fusion({hinted}), dtype="int8")', [A], A)
    marked = 'annotation.compiler_begin(annotation.checkpoint($0), compiler="x")'
    yield Case(f'annotation.compiler_end({marked}, compiler="x")', [A], A)


def reductions():
    for name in ("sum", "mean", "max", "min", "prod"):
        reduce = getattr(np, name)
        yield Case(
            f"{name}($0, axis=[-1, 0], keepdims=True)", [CUBE], reduce(CUBE, (0, 2), keepdims=True)
        )
    yield Case("(mean($0), mean($0, axis=[]))", [CUBE], (CUBE.mean(), CUBE.mean()))
    yield Case("sum($0, axis=[1], exclude=True)", [CUBE], CUBE.sum((0, 2)))
    yield Case("(mean($0 - 2), sum($0))", [P], (i32(-1), i32(3)))
    yield Case(
        "(all($0 > 0f, axis=[0]), any($0 > 0f, axis=1))", [A], ((A > 0).all(0), (A > 0).any(1))
    )
    spread = "variance($0, mean($0, axis=[1], keepdims=True), axis=[1], unbiased={})"
    yield Case(spread.format(True), [CUBE], CUBE.var(1, ddof=1))
    yield Case(spread.format(False), [CUBE], CUBE.var(1))
    yield Case("(argmax($0, axis=[1]), argmin($0))", [TIES], (i32([1, 0]), i32(6)))
    yield Case("argmax($0, axis=[1], keepdims=1, select_last_index=True)", [TIES], i32([[2], [1]]))
    yield Case("argmin($0, axis=[0], exclude=True)", [CUBE], i32(CUBE.reshape(2, -1).argmin(1)))
    yield Case("cumsum($0, axis=1, exclusive=1)", [A], A.cumsum(1) - A)
    yield Case('cumprod($0, dtype="int64")', [Q], Q.cumprod(dtype="int64"))
    yield Case("sort($0, axis=0, is_ascend=False)", [A], np.sort(A, 0)[::-1])
    yield Case(
        'argsort($0, is_ascend=False, dtype="int64")', [TIES], np.argsort(-TIES, stable=True)
    )
    yield Case("topk($0, k=2)", [TIES], (f32([[3, 3], [2, 2]]), i32([[1, 2], [0, 1]])))
    yield Case(
        'topk($0, k=1, axis=0, ret_type="values", is_ascend=True)', [TIES], TIES.min(0)[None]
    )


def reshaping():
    block = floats(6, 5, 8)
    for codes, shape in [("0, -1", (6, 40)), ("-3, 0", (30, 8)), ("-4, -1, 2, -2", (3, 2, 5, 8))]:
        yield Case(f"reshape($0, newshape=[{codes}])", [block], block.reshape(shape))
    yield Case("contrib_reverse_reshape($0, newshape=[-1, 0])", [block], block.reshape(30, 8))
    yield Case("reshape_like($0, transpose($0))", [A], A.reshape(3, 2))
    yield Case("nn.batch_flatten($0)", [CUBE], CUBE.reshape(2, 12))
    yield Case("expand_dims($0, axis=-1, num_newaxis=2)", [A], A[..., None, None])
    spaced = A[None, :, None]
    yield Case(
        "(squeeze($0), squeeze($0, axis=[]), squeeze($0, axis=[-2]))",
        [spaced],
        (A, spaced, A[None]),
    )
    yield Case("transpose($0, axes=[1, -1, 0])", [CUBE], CUBE.transpose(1, 2, 0))
    yield Case("(transpose($0, axes=None), reverse($0, axis=1))", [CUBE], (CUBE.T, CUBE[:, ::-1]))
    yield Case(
        "(broadcast_to($0, shape=[2, 3]), broadcast_to_like($0, $1))", [B, A], [f32([B, B])] * 2
    )
    yield Case(
        "(tile($0, reps=[2, 1, 2]), repeat($0, repeats=2, axis=-1))",
        [A],
        (np.tile(A, (2, 1, 2)), A.repeat(2, -1)),
    )
    yield Case(
        "(concatenate(($0, -$0), axis=1), stack(($0, -$0), axis=-1))",
        [A],
        (np.hstack([A, -A]), np.stack([A, -A], -1)),
    )
    yield Case("split($0, indices_or_sections=2, axis=2)", [CUBE], np.split(CUBE, 2, 2))
    yield Case(
        "split($0, indices_or_sections=[1i64, 3i64], axis=-1)", [CUBE], np.split(CUBE, [1, 3], 2)
    )
    yield Case('meshgrid(($0, $1), indexing="xy")', [B, UNIT], np.meshgrid(B, UNIT))
    yield Case(
        '(zeros(shape=[2], dtype="int8"), ones(shape=[80, 60], dtype="bool"))',
        [],
        (np.zeros(2, "int8"), np.ones((80, 60), bool)),
    )
    yield Case(
        '(full(2, shape=[2], dtype="float32"), full_like($0, 3))',
        [B],
        (f32([2, 2]), f32([3, 3, 3])),
    )
    yield Case(
        '(shape_of($0, dtype="int32"), vm.shape_of($0, dtype="int64"))',
        [A],
        (i32([2, 3]), np.array([2, 3])),
    )
    yield Case('ndarray_size($0, dtype="int32")', [A], i32(6))
    yield Case(
        'arange(5, 0, -2, start=None, stop=None, step=None, dtype="float32")', [], f32([5, 3, 1])
    )
    widths = ((1, 0), (2, 1))
    yield Case(
        "nn.pad($0, 3, pad_width=[[1, 0], [2, 1]])", [A], np.pad(A, widths, constant_values=3)
    )
    yield Case(
        "nn.pad($0, pad_value=1f, pad_width=[[0, 1], [-1, 0]])",
        [A],
        np.pad(A[:, 1:], ((0, 1), (0, 0)), constant_values=1),
    )
    for mode in ("edge", "reflect"):
        yield Case(
            f'nn.pad($0, 0, pad_width=[[1, 0], [2, 1]], pad_mode="{mode}")',
            [A],
            np.pad(A, widths, mode),
        )
    yield Case("nn.mirror_pad($0, pad_width=[[1, 0], [2, 1]])", [A], np.pad(A, widths, "symmetric"))
    image = floats(1, 8, 2, 3)
    packed = image.reshape(1, 2, 4, 2, 3).transpose(0, 1, 3, 4, 2)
    yield Case('layout_transform($0, src_layout="NCHW", dst_layout="NCHW4c")', [image], packed)
    yield Case(
        'layout_transform($0, src_layout="NCHW4c", dst_layout="NHWC")',
        [packed],
        image.transpose(0, 2, 3, 1),
    )


def known_shapes():
    shape = 'shape_of($0, dtype="int64")'
    yield Case(f"dyn.reshape($0, reverse({shape}, axis=0), newshape=[])", [A], A.reshape(3, 2))
    yield Case(
        f'(dyn.zeros({shape}, shape=None, dtype="int32"), dyn.ones({shape}, dtype="int32"))',
        [B],
        (i32([0] * 3), i32([1] * 3)),
    )
    yield Case(f'dyn.full(2f, {shape} + 1i64, shape=None, dtype="float32")', [B], f32([2] * 4))
    yield Case(f'dyn.broadcast_to($1, {shape}, shape=None, dtype="")', [A, B], f32([B, B]))
    yield Case(f"dyn.tile($0, {shape})", [B], np.tile(B, 3))
    yield Case(
        f"dyn.strided_slice($0, {shape} - 2i64, {shape}, ones_like({shape}), "
        "begin=None, end=None, strides=None)",
        [A],
        A[:, 1:],
    )


def indexing():
    for attributes, want in [
        ("begin=[1], end=[9223372036854775807], strides=[1], axes=None", CUBE[1:]),
        ("begin=[0, -1, 3], end=[2, -9, 0], strides=[1, -1, -2]", CUBE[:, ::-1, 3:0:-2]),
        ("begin=[-3], end=[-1], strides=[1], axes=[-1]", CUBE[..., -3:-1]),
        ('begin=[1, 1, -2], end=[1, -1, 2], strides=[5], slice_mode="size"', CUBE[1:2, 1:, 2:]),
    ]:
        yield Case(f"strided_slice($0, {attributes})", [CUBE], want)
    yield Case("slice_like($0, $1, axes=[1])", [TIES, A], TIES[:, :3])
    picks = i32([[-1, 1], [9, 2]])
    yield Case("take($0, $1, axis=1)", [CUBE, picks], CUBE[:, [[0, 1], [2, 2]]])
    yield Case('take($0, $1, mode="wrap")', [A, picks], A.ravel()[picks % 6])
    yield Case('(take($0, -1, axis=1), take($0, 2, axis=-1, mode="fast"))', [A], (A[:, 0], A[:, 2]))
    yield Case("take($0, $1, axis=1, batch_dims=1)", [A, picks], f32([A[0, [0, 1]], A[1, [2, 2]]]))
    places = i32([[2, 0], [1, 2]])
    yield Case("gather($0, $1, axis=1)", [A, places], np.take_along_axis(A, places, 1))
    points = i32([[0, 1], [2, 1]])
    yield Case("gather_nd($0, $1)", [CUBE, points], CUBE[[0, 1], [2, 1]])
    yield Case("gather_nd($0, $1, batch_dims=1)", [CUBE, points], CUBE[[0, 1], [0, 1], [2, 1]])
    yield Case("adv_index(($0, $1, 1))", [CUBE, i32([1, -2])], CUBE[[1, 0], 1])
    written, updates = A.copy(), floats(2, 2)
    np.put_along_axis(written, places, updates, 1)
    yield Case("scatter($0, $1, $2, axis=1)", [A, places, updates], written)
    added = A + f32([[1, 0, 1], [0, 1, 1]])
    yield Case(
        'scatter_elements($0, $1, ones_like($2), axis=1, reduction="add")',
        [A, places, updates],
        added,
    )
    yield Case(
        'scatter_nd($0, $1, $2, mode="mul")',
        [A, points, f32([2, 3])],
        A * f32([[1, 1, 2], [1, 3, 1]]),
    )
    yield Case(
        'one_hot($0, 5f, -1f, depth=3, axis=0, dtype="float32")',
        [i32([2, 0, 7])],
        f32([[-1, 5, -1], [-1] * 3, [5, -1, -1]]),
    )
    yield Case(
        "(trilu($0, 1), trilu($0, 0, upper=False))", [CUBE], (np.triu(CUBE, 1), np.tril(CUBE))
    )


def _standardised(x, axes, epsilon=1e-5):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


def layers():
    weight, gamma, beta, spread = floats(5, 4), floats(3), floats(3), floats(3, low=0.5)
    yield Case("nn.dense($0, $1, units=5)", [CUBE, weight], CUBE @ weight.T)
    wide, narrow = (
        integers(2, 4, low=200, high=256, dtype="uint8"),
        integers(3, 4, low=-128, high=-99, dtype="int8"),
    )
    yield Case(
        'nn.dense($0, $1, units=None, out_dtype="int32")', [wide, narrow], i32(wide) @ i32(narrow).T
    )
    yield Case(
        'nn.dense($0, $0, units=3, out_dtype="int32")', [narrow], i32(narrow) @ i32(narrow).T
    )
    yield Case("nn.matmul($0, $1, units=4, transpose_a=True)", [A, TIES], A.T @ TIES)
    yield Case("nn.matmul($0, $1, transpose_b=True)", [TIES, weight], TIES @ weight.T)
    yield Case("nn.batch_matmul($0, $1, transpose_b=True)", [CUBE, weight[None]], CUBE @ weight.T)
    yield Case("nn.batch_matmul($0, $0, transpose_a=True)", [CUBE], CUBE.mT @ CUBE)
    gain, shift = gamma[:, None], beta[:, None]
    yield Case(
        "(nn.bias_add($0, $1), nn.bias_add($2, $1, axis=-1))",
        [CUBE, beta, A],
        (CUBE + shift, A + beta),
    )
    yield Case("nn.prelu($0, $1)", [CUBE, gamma], np.where(CUBE > 0, CUBE, CUBE * gain))
    operands, plain = (
        [CUBE, gamma, beta, B, spread],
        (CUBE - B[:, None]) / np.sqrt(spread[:, None] + 0.5),
    )
    yield Case(
        "nn.batch_norm($0, $1, $2, $3, $4, epsilon=0.5f)",
        operands,
        (plain * gain + shift, B, spread),
    )
    yield Case(
        "nn.batch_norm($0, $1, $2, $3, $4, epsilon=0.5f, scale=False, center=False).0",
        operands,
        plain,
    )
    yield Case("nn.layer_norm($0, $1, $2)", [A, gamma, beta], _standardised(A, 1) * gamma + beta)
    yield Case(
        "nn.layer_norm($0, $1, $2, axis=1, epsilon=1, center=False)",
        operands[:3],
        _standardised(CUBE, 1, 1) * gain,
    )
    yield Case(
        "nn.instance_norm($0, $1, $2, scale=False)", operands[:3], _standardised(CUBE, 2) + shift
    )
    groups, four = floats(2, 4, 3), floats(4)
    want = (
        _standardised(groups.reshape(2, 2, 6), 2).reshape(2, 4, 3) * four[:, None] + four[:, None]
    )
    yield Case("nn.group_norm($0, $1, $1, num_groups=2)", [groups, four], want)
    yield Case(
        "nn.l2_normalize($0, eps=1e-9f, axis=[1])",
        [A],
        A / np.linalg.norm(A, axis=1, keepdims=True),
    )
    sums = np.stack([(groups[:, max(c - 1, 0) : c + 2] ** 2).sum(1) for c in range(4)], 1)
    yield Case(
        "nn.lrn($0, size=3, bias=1f, alpha=0.3f, beta=0.6f)",
        [groups],
        groups / (1 + sums / 10) ** 0.6,
    )
    soft = np.exp(CUBE) / np.exp(CUBE).sum(1, keepdims=True)
    yield Case("(nn.softmax($0, axis=1), nn.fast_softmax($0, axis=-2))", [CUBE], (soft, soft))
    yield Case("nn.log_softmax($0 * 100f)", [f32([1, 3])], f32([-200, 0]))
    yield Case("nn.dropout($0, rate=0.9f)", [A], (A, np.ones_like(A)))


FAMILIES = [elementwise, reductions, reshaping, known_shapes, indexing, layers]
