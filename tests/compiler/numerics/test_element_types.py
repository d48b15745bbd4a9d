import jax.numpy as jnp
import ml_dtypes
import numpy as np
from jax import lax

from tests.compiler.numerics.checking import (
    assert_within_ulps,
    awkward,
    binary,
    pairs,
    run,
    run_traced,
    type_of,
    unary,
)

SMALL_FLOATS = [
    *("float8_e3m4", "float8_e4m3fn", "float8_e4m3b11fnuz", "float8_e5m2", "float8_e5m2fnuz"),
    "float4_e2m1fn",
]


def test_conversion_to_an_integer_saturates_and_nan_is_zero(compiler):
    x = np.concatenate([awkward(np.float32, 20), np.float32([2**31, -(2**31), 255.9, 2**63])])
    dtypes = [np.int8, np.uint8, np.int32, np.uint32, np.int64, np.uint64]
    lines = [unary("convert", type_of(np.empty_like(x, dtype))) for dtype in dtypes]
    for dtype, got in zip(dtypes, run(compiler, lines, x), strict=True):
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        assert got.tolist() == [int(min(max(v, low), high)) if v == v else 0 for v in x.tolist()]


def test_integer_edge_cases_are_defined_and_true_plus_true_is_true(compiler):
    x, y = pairs(np.int32([0, 1, -1, 2, 3, -3, 32, 64, 70, -(2**31)]))
    p, q = pairs(np.array([False, True]))
    lines = [
        *map(binary, ("power", "divide", "shift_left")),
        "stablehlo.add %c, %d : ($c, $d) -> $c",
    ]
    power, quotient, shifted, either = run(compiler, lines, x, y, p, q)
    cases = list(zip(x.tolist(), y.tolist(), strict=True))

    def wrapped(numbers):
        return [(n + 2**31) % 2**32 - 2**31 for n in numbers]

    assert power.tolist() == wrapped(
        pow(a, abs(b), 2**32) if b >= 0 or abs(a) == 1 else 0 for a, b in cases
    )
    assert quotient.tolist() == wrapped(int(a / b) if b else -1 for a, b in cases)
    assert shifted.tolist() == wrapped(a << b if 0 <= b < 32 else 0 for a, b in cases)
    assert either.tolist() == (p | q).tolist()


def test_small_floats_round_encode_and_decode_as_their_formats_say(compiler):
    x = np.concatenate([awkward(np.float32, 20)[:-1], np.arange(-2000, 2000, dtype="float32") / 4])
    codes = np.arange(256, dtype=np.uint8)

    def program(x, codes):
        rounded = [x.astype(name).astype("float32") for name in SMALL_FLOATS]
        decoded = [codes.view(name).astype("float32") for name in SMALL_FLOATS[:-1]]
        return [*rounded, *decoded, x.astype("float8_e5m2").view("uint8")]

    *floats, encoded = run_traced(compiler, program, x, codes)
    with np.errstate(all="ignore"):
        *wanted, wanted_codes = program(x, codes)
    for got, want in zip(floats, wanted, strict=True):
        assert_within_ulps(got, want, 0)
    np.testing.assert_array_equal(encoded, wanted_codes)


def test_four_bit_integers_wrap_saturate_and_pack(compiler):
    def program(packed, x):
        nibbles = lax.bitcast_convert_type(packed, "int4")
        product = nibbles * np.array([3, -2]).astype(ml_dtypes.int4)
        repacked = lax.bitcast_convert_type(product, "uint8")
        return nibbles.astype("int8"), repacked, x.astype("int4").astype("int8")

    got = run_traced(compiler, program, np.uint8([0x21, 0x8F, 0x57]), np.float32([-99, 3.9, 8]))
    assert [x.tolist() for x in got] == [[[1, 2], [-1, -8], [7, 5]], [0xC3, 0x0D, 0x65], [-8, 3, 7]]


def test_quantized_arithmetic(compiler):
    tenths = "tensor<4x!quant.uniform<i8:f32, 0.1:3>>"
    lines = [
        f"%q = stablehlo.uniform_quantize %a : ($a) -> {tenths}",
        f"%sum = stablehlo.add %q, %q : {tenths}",
        f"%size = stablehlo.abs %sum : {tenths}",
        f"stablehlo.uniform_dequantize %size : ({tenths}) -> $a",
    ]
    (got,) = run(compiler, lines, np.float32([0.12, -0.26, 1, 50]))
    np.testing.assert_allclose(got, [0.2, 0.6, 2, 12.4], rtol=1e-6)


def test_unsigned_operands_of_a_contraction_keep_their_values(compiler):
    def program(x, signed):
        image, kernel = x.reshape(1, 4, 4), signed.reshape(4, 1, 4)
        return [
            lax.dot(x, x, preferred_element_type="int32"),
            x.astype("float32") @ signed.astype("float32"),
            (x > 200).astype("int32") @ signed.astype("int32"),
            lax.conv_general_dilated(
                *(image.astype("int32"), kernel.astype("int32"), (1,), "VALID"),
                feature_group_count=4,
            ).ravel(),
        ]

    x = np.random.default_rng(0).integers(0, 256, (4, 4), np.uint8)
    a, b = x.astype(int), x.view(np.int8).astype(int)
    wanted = [a @ a, a @ b, (a > 200) @ b, (a * b).sum(1)]
    for got, want in zip(run_traced(compiler, program, x, x.view(np.int8)), wanted, strict=True):
        np.testing.assert_array_equal(got, want)


def test_sums_do_not_stall(compiler):
    def program(ones, tenths):
        zero = np.float16(0)
        window = lax.reduce_window(ones, zero, lax.add, ones.shape, (1,), "VALID")[0]
        halves = [ones @ ones, lax.reduce(ones, zero, lax.add, (0,)), window]
        return [
            *halves,
            tenths.sum(),
            tenths[:-3].reshape(100, -1).sum(),
            tenths @ jnp.flip(tenths),
        ]

    got = run_traced(
        compiler, program, np.ones(4096, "float16"), np.full(1_000_003, 0.1, "float32")
    )
    np.testing.assert_allclose(got, [4096, 4096, 4096, 100_000.3, 100_000, 10_000.03], rtol=2e-4)
