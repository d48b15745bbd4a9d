"""Parsing and printing."""

import base64
import json
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tensorkiln import relay
from tensorkiln.schema.formats import detect_format


def body(text):
    """The printed form of a one-function module, without its first and last lines."""
    printed = relay.parse(text).astext()
    assert relay.parse(printed).astext() == printed
    return " ".join(" ".join(printed.splitlines()[2:-1]).split())


def with_metadata(expression, *nodes, key="relay.Constant", blobs=(), version="0.19.0"):
    head = [
        {"type_key": ""},
        {"type_key": "Map", "keys": [key], "data": [2]},
        {"type_key": "Array", "data": [3]},
    ]
    graph = {
        "root": 1,
        "nodes": [*head, *nodes],
        "b64ndarrays": list(blobs),
        "attrs": {"tvm_version": version},
    }
    return f"def @main(%x) {{\n  {expression}\n}}\n#[metadata]\n{json.dumps(graph)}"


def with_tensor(shape, length, payload):
    header = struct.pack("<QQiiiBBH", 0xDD5E40F096B4A13F, 0, 1, 0, len(shape), 2, 32, 1)
    blob = header + struct.pack(f"<{len(shape) + 1}q", *shape, length) + payload
    node = {"type_key": "relay.Constant", "attrs": {"data": "0"}}
    return with_metadata("meta[relay.Constant][0]", node, blobs=[base64.b64encode(blob).decode()])


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("fn (%x) { 1-2 * %x -1 }", "%0 = multiply(2, %x); %1 = subtract(1, %0); subtract(%1, 1)"),
        (
            "fn (%a, %b) { %a/%b == %a-%b }",
            "%0 = divide(%a, %b); %1 = subtract(%a, %b); equal(%0, %1)",
        ),
        ("fn (%t) { %t.0.1 }", "%0 = %t.0; %0.1"),
        (
            "fn (%t, %t.0, %a/k:0, %aten::add_1) { (%t.0.1, (%t).0, %a/k:0, %aten::add_1) }",
            "%0 = %t.0.1; %1 = (%t).0; (%0, %1, %a/k:0, %aten::add_1)",
        ),
        (
            "(007, --3, 3000000000, 7i16, 1e-05f, 0.1f64, -inff, 1f16, True)",
            "(7, 3, 3000000000i64, 7i16, 1e-05f, 0.1f64, -inff, 1f16, True)",
        ),
        (
            "free_var %x: int32; %0 = abs(%x); free_var %y; %9 = exp(%0); %0 + %y",
            "%0 = abs(%x); add(%0, %y)",
        ),
        ("v0.0.4\nfn (%r) { ref_write(%r, 1);; -%r }", "ref_write(%r, 1); negative(%r)"),
        ("\ufeff/* a /* #[metadata] */ */ def @main(%x) {\r\n %x // METADATA:\r\n}", "%x"),
        ("fn (%x) { let %x = %x; %x }", "let %x_1 = %x; %x_1"),
        (
            "fn (%x) { (abs(%x), { let %y = 1; %y }) }",
            "%0 = abs(%x); %1 = { let %y = 1; %y }; (%0, %1)",
        ),
        (
            'fn (%x) { on_device(%x, virtual_device=VirtualDevice(a=1, t=T(")"))) }',
            'on_device(%x, virtual_device=VirtualDevice(a=1, t=T(")")))',
        ),
        ("v0.0.4 fn (%x) { nn.batch_matmul(%x, %x) }", "nn.batch_matmul(%x, %x, transpose_b=True)"),
    ],
)
def test_spellings(text, printed):
    assert body(text) == printed


@pytest.mark.parametrize(
    "start", ["def @main() {}", "fn (%x) {}", "free_var %x;", "v0.0.4", "type A"]
)
def test_the_format_is_told_from_the_text(start):
    assert detect_format(start.encode()) == "relay"


def test_an_attribute_record_supplies_the_attributes():
    record = {"type_key": "relay.attrs.DenseAttrs", "attrs": {"units": "4", "out_dtype": "int32"}}
    units = {"type_key": "IntImm", "attrs": {"dtype": "int32", "value": "9"}}
    text = with_metadata(
        "nn.dense(%x, %x, meta[relay.attrs.DenseAttrs][0])", record, units, key=record["type_key"]
    )
    assert body(text) == 'nn.dense(%x, %x, units=9, out_dtype="int32")'


def test_a_boxed_integer_is_an_attribute():
    boxed = {"type_key": "runtime.BoxInt", "repr_str": "4"}
    call = "split(%x, indices_or_sections=meta[runtime.BoxInt][0])"
    text = with_metadata(call, boxed, key="runtime.BoxInt")
    assert body(text) == "split(%x, indices_or_sections=4)"


@given(st.floats(width=32), st.binary(max_size=9))
def test_constants_print_without_loss(number, data):
    constants = [
        relay.Constant(relay.TensorType([], "float32"), struct.pack("<f", number)),
        relay.Constant(relay.TensorType([len(data)], "uint8"), data),
    ]
    text = relay.Module({"main": relay.Function([], relay.Tuple(constants))}).astext()
    found = relay.parse(text)["main"].body.fields
    assert [(c.type, bytes(c.data)) for c in found] == [(c.type, c.data) for c in constants]


def test_a_reference_with_no_value_does_not_gain_one_by_linking():
    module = relay.parse(with_tensor([1], 4, bytes(4)))
    module.update(relay.parse("def @other() { meta[relay.Constant][0] }"))
    again = relay.parse(module.astext())
    assert isinstance(again["other"].body, relay.MetaRef)
    assert isinstance(again["main"].body, relay.Constant)


def test_a_long_chain_needs_no_recursion():
    lines = "".join(f"%{i + 1} = abs(%{i});" for i in range(3000))
    module = relay.parse(f"def @main(%x: int8) {{ %0 = %x; {lines} %3000 }}")
    assert module.astext().count("abs") == 3000
    assert str(relay.infer_types(module)[module["main"]]) == "fn (int8) -> int8"


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("def @main() {\n  0.5\n}", (2, 3), "needs its suffix"),
        ("def @main() {\n  70000i16\n}", (2, 3), "does not fit int16"),
        ("def @main() {\n  1e9f16\n}", (2, 3), "does not fit float16"),
        ("def @main(%weight) {\n  abs(%wieght)\n}", (2, 7), "did you mean '%weight'"),
        ("def @main(%x) {\n  %0 = abs(%x)\n  %0\n}", (3, 3), "expected ';'"),
        ("def @main(%x) {\n  abs(%x", (2, 9), "the end of the text"),
        ("def @main(%x: float32x4) { %x }", (1, 15), "unsupported dtype"),
        ('#[version = "0.1.0"]', (1, 1), "version 0.1.0"),
        ("def @f() { () }\n/* open", (2, 1), "never closed"),
        ("def @f() { () }\ndef @f() { () }", (2, 1), "already defined, on line 1"),
        ("type A { X }\ntype B { X }", (2, 1), "constructor X is already defined"),
        ("(" * 500, (1, 101), "nested more than 100"),
        (with_tensor([3], 12, bytes(8)), (2, 3), "truncated"),
        (with_tensor([1], 4, bytes(8)), (2, 3), "oversized"),
        (with_tensor([2**40], 2**42, bytes(8)), (2, 3), "holds 8 bytes"),
        (with_tensor([1], 2**42, bytes(4)), (2, 3), "declares"),
        (with_tensor([1], 4, bytes(4))[:-60], (5, 212), "truncated"),
        (with_metadata("meta[relay.Constant][1]", {}), (2, 3), "not in the metadata"),
        (with_metadata("meta[relay.Constant][0]", []), (2, 3), "wrong form"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_faults_carry_their_place(text, place, words):
    with pytest.raises(relay.RelayError) as caught:
        relay.parse(text, "m.relay")
    assert words in caught.value.message
    assert caught.value.span == ("m.relay", *place)
