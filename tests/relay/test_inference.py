import re

import pytest

from tensorkiln import relay

LIST = "type List[A] { Cons(A, List[A]), Nil }"


def infer(params, body):
    params = re.sub(r"<(.*?)>", r"Tensor[(\1), float32]", params)
    module = relay.parse(f"{LIST} def @main({params}) {{\n{body} }} def @unused() {{ mystery(1) }}")
    found = relay.infer_types(module, "main")[module["main"]]
    return re.sub(r"Tensor\[\((.*?)\), float32\]", r"<\1>", str(found))


@pytest.mark.parametrize(
    ("params", "body", "want"),
    [
        ("%a: <?, 1, ?>, %b: <3, ?, 1>", "%a + %b", "-> <3, ?, ?>"),
        ("%a: <?, 4, 2>", "reshape(%a, newshape=[0, -3])", "-> <?, 8>"),
        (
            "%x: <1, 4, 8, 8>, %w",
            "nn.conv2d(%x, %w, channels=6, groups=2, kernel_size=[3, 1])",
            "<6, 2, 3, 1>) -> <1, 6, 6, 8>",
        ),
        (
            "%x: <1, 8, 8, 4>, %w",
            "nn.conv2d(%x, %w, channels=8, groups=4, kernel_size=[3, 3], "
            'data_layout="NHWC", kernel_layout="HWOI")',
            "<3, 3, 4, 2>) -> <1, 6, 6, 8>",
        ),
        (
            "%x: <1, 2, 3>, %g, %b, %m, %v",
            "nn.batch_norm(%x, %g, %b, %m, %v).0",
            "<2>, <2>) -> <1, 2, 3>",
        ),
        ("%x: <2>", "let %f = fn (%t) { %t.1 + %t.0 }; %f((%x, 1f))", "-> <2>"),
        (
            "",
            "let %id = fn [A](%v: A) { %v }; (%id(1), %id(Cons(True, Nil)))",
            "(int32, List[bool])",
        ),
        ("%x: <2i64, 3i64>", "argmax(%x)", "-> int64"),
    ],
)
def test_types(params, body, want):
    assert infer(params, body).endswith(want)


@pytest.mark.parametrize(
    ("params", "body", "words"),
    [
        ("%a: <2>, %b: <3>", "add(%a, %b)", "add of Tensor[(2), float32] and Tensor[(3), float32]"),
        ("%a: <2>", "nn.rellu(%a)", "unknown operator 'nn.rellu'; did you mean 'nn.relu'"),
        ("%a: <2>", "nn.softmax(%a, axes=0)", "no attribute 'axes'"),
        ("%a: <2>", "nn.softmax(%a, axis=1)", "axis 1 is out of range"),
        ("%a: <2>", "expand_dims(%a)", "needs the attribute 'axis'"),
        ("%a: <2>", 'cast(%a, dtype="float99")', "dtype='float99'"),
        ("%a: <2>", "add(%a)", "takes 2 operands"),
        ("%a: <2>", "concatenate(%a)", "must be a tuple of tensors"),
        ("%a: <6>", "reshape(%a, newshape=[4, -1])", "not a multiple of 4"),
        ("%a: <6>", "strided_slice(%a, begin=[4], end=[2], strides=[1])", "beyond end"),
        ("%a: <2>", "add(%a, meta[relay.Constant][0])", "#[metadata]"),
        ("", "if (1) { 1 } else { 2 }", "the condition has type int32, where bool is needed"),
        ("", "if (True) { 1 } else { 2f }", "has type float32, where int32 is needed"),
        ("", "let %f = fn (%v) { %v }; (%f(1), %f(1f))", "argument 1 of %f"),
        ("", "let %f = fn [A](%v: A) -> A { 1 }; ()", "has type int32, where A is needed"),
        ("", "let %f = fn (%v) { %v(%v) }; ()", "the callee"),
        ("", "(1, 2).2", "has no item .2"),
        ("", "match (Nil) { Nil => 0, Cons(_, Nil) => 1 }", "does not cover Cons(_, Cons(_, _))"),
        ("", "fn (%v) { abs(%v) }", "cannot infer the type of %v"),
        ("", "let %f = fn (%v: int32) { %0 = abs(%v); 1 }; %0", "outside its scope"),
        ("", "@missing()", "there is no function @missing"),
    ],
)
def test_faults_give_the_line_and_the_cause(params, body, words):
    with pytest.raises(relay.TypeCheckError) as caught:
        infer(params, body)
    assert words in caught.value.message
    assert caught.value.span.line == 2
