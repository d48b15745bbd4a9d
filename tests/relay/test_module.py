import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tensorkiln import ArgumentError, relay


def constant(number):
    return relay.parse(str(number))["main"]


def test_it_needs_no_compiler():
    check = "import sys, tensorkiln.relay; assert not {'numpy', 'jax', 'httpx'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_functions_are_found_by_name_or_by_variable():
    var, one = relay.GlobalVar("f"), constant(1)
    module = relay.Module({var: one, "a": constant(2)})
    assert module["f"] is module["@f"] is module[var] is one
    assert module.get_global_var("f") is var
    assert [each.name for each in module.get_global_vars()] == ["a", "f"]
    assert relay.GlobalVar("f") not in module
    with pytest.raises(KeyError, match="another GlobalVar"):
        module[relay.GlobalVar("f")]
    with pytest.raises(relay.UnknownGlobalError, match="the module has @a, @f"):
        module.get_global_var("g")
    del module["f"]
    assert "f" not in module


def test_redefining_must_be_asked_for():
    module, two = relay.Module(), constant(2)
    module["f"] = constant(1)
    var = module.get_global_var("f")
    with pytest.raises(relay.DuplicateDefinitionError):
        module["f"] = two
    with pytest.raises(relay.DuplicateDefinitionError):
        module.add(var, two)
    with pytest.raises(relay.DuplicateDefinitionError, match="another GlobalVar"):
        module.add(relay.GlobalVar("f"), two, update=True)
    with pytest.raises(relay.DuplicateDefinitionError):
        relay.Module({relay.GlobalVar("g"): two, relay.GlobalVar("g"): two})
    module.add(var, two, update=True)
    assert module[var] is two


def test_update_replaces_and_callers_follow():
    module = relay.parse("def @f() { 1 } def @main() { @f() }")
    var = module.get_global_var("f")
    module.update(relay.parse("type T { A } def @f() { A }"))
    assert str(relay.infer_types(module)[module["main"]].result) == "T[]"
    module.update({"f": constant("1f")})
    assert module.get_global_var("f") is var
    assert module == relay.parse("def @main() { @f() } type T { A } def @f() { 1f }")
    assert module != relay.parse("def @main() { @f() } type T { A } def @f() { 2f }")


tensor_types = st.builds(
    relay.TensorType,
    st.lists(st.none() | st.integers(0, 9), max_size=2),
    st.sampled_from(["bool", "int8"]),
)
nests = st.recursive(
    tensor_types, lambda inner: st.lists(inner, max_size=3).map(relay.TupleType), max_leaves=8
)


def type_of(params, body):
    module = relay.Module({"main": relay.Function(params, body)})
    return relay.infer_types(module)[module["main"]].result


@given(nests)
def test_nesting_and_flattening_are_inverses(type_):
    flat = relay.flatten_tuple_type(type_)
    items = [relay.Var(f"v{index}", leaf) for index, leaf in enumerate(flat)]
    nested = relay.to_tuple_type(type_, items)
    assert type_of(items, nested) == type_
    assert relay.from_tuple_type(type_, nested) == items
    whole = relay.Var("whole", type_)
    parts = relay.from_tuple_type(type_, whole)
    assert type_of([whole], relay.Tuple(parts)) == relay.TupleType(flat)
    assert type_of([whole], relay.to_tuple_type(type_, parts)) == type_


def test_the_order_is_depth_first():
    [var] = relay.parse("fn (%e: (int8, (int16, int32), (), int64)) { () }")["main"].params
    assert [leaf.dtype for leaf in relay.flatten_tuple_type(var.annotation)] == [
        "int8",
        "int16",
        "int32",
        "int64",
    ]
    with pytest.raises(ArgumentError, match="holds 4 tensors, and 1 were given"):
        relay.to_tuple_type(var.annotation, [var])
    with pytest.raises(relay.TypeCheckError, match="neither a tensor nor a tuple"):
        relay.flatten_tuple_type(relay.TupleType([relay.RefType(var.annotation)]))
