"""HLO's opcodes, and how many operands each takes."""

UNARY = frozenset({
    "abs", "acos", "acosh", "asin", "asinh", "atanh", "cbrt", "ceil", "cosh", "cosine",
    "count-leading-zeros", "erf", "exponential", "exponential-minus-one", "floor", "imag",
    "is-finite", "log", "log-plus-one", "logistic", "negate", "not", "popcnt", "real",
    "reduce-precision", "round-nearest-afz", "round-nearest-even", "rsqrt", "sign", "sine", "sinh",
    "sqrt", "tan", "tanh",
})  # fmt: skip
BINARY = frozenset({
    "add", "and", "atan2", "compare", "complex", "divide", "maximum", "minimum", "mulhi",
    "multiply", "or", "power", "remainder", "shift-left", "shift-right-arithmetic",
    "shift-right-logical", "subtract", "xor",
})  # fmt: skip
COLLECTIVES = frozenset({
    "all-gather", "all-reduce", "all-to-all", "collective-broadcast", "collective-permute",
    "reduce-scatter",
})  # fmt: skip

_OTHERS_BY_ARITY = {
    0: "constant iota parameter partition-id replica-id",
    1: "bitcast bitcast-convert broadcast cholesky convert copy domain fft get-dimension-size "
    "get-tuple-element opt-barrier reshape reverse rng-bit-generator slice topk transpose while",
    2: "add-dependency convolution dot gather pad rng set-dimension-size triangular-solve",
    3: "batch-norm-training clamp ragged-dot select select-and-scatter",
    5: "batch-norm-grad batch-norm-inference",
}
_VARIADIC_BY_LEAST = {
    0: "after-all call custom-call fusion tuple",
    1: "concatenate dynamic-slice map scan sort",
    2: "conditional dynamic-update-slice reduce reduce-window",
    3: "scatter",
}

ARITY: dict[str, int] = {
    **dict.fromkeys(UNARY, 1),
    **dict.fromkeys(BINARY, 2),
    **{name: count for count, names in _OTHERS_BY_ARITY.items() for name in names.split()},
}
LEAST_OPERANDS: dict[str, int] = {
    **dict.fromkeys(COLLECTIVES, 1),
    **{name: count for count, names in _VARIADIC_BY_LEAST.items() for name in names.split()},
}
OPCODES = frozenset(ARITY | LEAST_OPERANDS)
