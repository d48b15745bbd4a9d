"""Collectives, sharding, tokens and transfers."""

import jax
import numpy as np
import pytest
from jax import lax
from jax.sharding import AbstractMesh, NamedSharding, PartitionSpec

from tests.support.building import XLA, assert_same_values, exported, main_of, stablehlo_of
from tests.support.server import TARGET

V, TOKEN = "tensor<2xf32>", "!stablehlo.token"
X = np.float32([3, -4])
SUM = """({ ^bb0(%a: tensor<E>, %b: tensor<E>): %s = stablehlo.add %a, %b : tensor<E>
    stablehlo.return %s : tensor<E> })"""
ONE = "replica_groups = dense<0> : tensor<1x1xi64>"
ALL = "replica_groups = dense<> : tensor<0x0xi64>"
TWO = "replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>"


def all_reduce(groups, element="f32"):
    body = SUM.replace("E", element)
    return f'"stablehlo.all_reduce"(%x) {body} {{{groups}}} : ({V}) -> tensor<2x{element}>'


def for_devices(text, **counts):
    listed = ", ".join(f"mhlo.num_{unit} = {count} : i32" for unit, count in counts.items())
    return f"module attributes {{{listed}}} {{ {text} }}"


@pytest.mark.parametrize("target", [TARGET, XLA])
def test_collectives_have_their_values_on_one_device(compiler, target):
    def plain(name, attributes):
        return f'"stablehlo.{name}"(%x) {{{attributes}}} : ({V}) -> {V}'

    axes = "split_dimension = 0, concat_dimension = 0, split_count = 1"
    scatter = f"{SUM.replace('E', 'f32')} {{{ONE}, scatter_dimension = 0}} : ({V}) -> {V}"
    cases = [
        (all_reduce(ALL), V, X),
        (all_reduce(ONE, "f64"), "tensor<2xf64>", X.astype(np.float64)),
        (plain("all_gather", f"{ONE}, all_gather_dim = 0"), V, X),
        (plain("all_to_all", f"{ONE}, {axes}"), V, X),
        (plain("collective_broadcast", ONE), V, X),
        (plain("collective_permute", "source_target_pairs = dense<0> : tensor<1x2xi64>"), V, X),
        (plain("collective_permute", "source_target_pairs = dense<> : tensor<0x2xi64>"), V, X * 0),
        (f'"stablehlo.reduce_scatter"(%x) {scatter}', V, X),
        ("stablehlo.replica_id : tensor<ui32>", "tensor<ui32>", np.uint32(0)),
        ("stablehlo.partition_id : tensor<ui32>", "tensor<ui32>", np.uint32(0)),
    ]
    ops, types, values = zip(*cases, strict=True)
    lines = [f"%{i} = {op}" for i, op in enumerate(ops)]
    end = f"return {', '.join(f'%{i}' for i in range(len(ops)))} : {', '.join(types)}"
    program = compiler.load(main_of(f"%x: {V}", ", ".join(types), *lines, end), target)
    assert_same_values(program(X), values)


@pytest.mark.parametrize(
    ("op", "counts", "cause"),
    [
        (all_reduce(TWO), {}, "names device 1"),
        (all_reduce(ALL), {"replicas": 4}, "4 replicas"),
        ("stablehlo.partition_id : tensor<ui32>", {"partitions": 2}, "2 partitions"),
        (
            f'"stablehlo.all_gather"(%x) {{{ALL}, all_gather_dim = 0}} : ({V}) -> tensor<8xf32>',
            {},
            "makes tensor<8xf32>",
        ),
        (f"stablehlo.custom_call @SPMDFullToShardShape(%x) : ({V}) -> tensor<1xf32>", {}, "shard"),
    ],
)
def test_what_needs_several_devices_is_refused(compiler, op, counts, cause):
    text = for_devices(main_of(f"%x: {V}", V, f"%0 = {op}", f"return %x : {V}"), **counts)
    [error] = compiler.refusal(text).diagnostics
    assert (error.line, "several replicas" in error.message, cause in error.message) == (2, 1, 1)


def test_sharding_hints_are_dropped_whatever_the_mesh(compiler):
    spread = NamedSharding(AbstractMesh((2,), ("i",)), PartitionSpec("i"))
    spec = jax.ShapeDtypeStruct(X.shape, X.dtype, sharding=spread)
    text = exported(lambda x: lax.with_sharding_constraint(x, spread) * 2, spec)
    program = compiler.load(text, XLA)
    assert_same_values(program(X), X * 2)
    assert any("2 partitions" in note.message for note in program.manifest.notes)


def test_a_shard_map_runs_on_a_mesh_of_one_and_is_refused_on_more(compiler):
    def mapped(devices):
        def body(x):
            return lax.psum(x, "i") + lax.axis_index("i")

        spec, mesh = PartitionSpec("i"), AbstractMesh((devices,), ("i",))
        return exported(jax.shard_map(body, mesh=mesh, in_specs=spec, out_specs=spec), X)

    assert_same_values(compiler.load(mapped(1), XLA)(X), X)
    assert "several replicas" in compiler.refusal(mapped(2), XLA).detail


@pytest.mark.parametrize("target", [TARGET, XLA])
def test_tokens_pass_through_loops_branches_and_barriers(compiler, target):
    scalar = "tensor<i32>"
    both = f"{scalar}, {TOKEN}"
    text = main_of(
        f"%t: {TOKEN}, %n: {scalar}",
        both,
        f"""%ten = stablehlo.constant dense<10> : {scalar}
        %fresh = stablehlo.create_token : {TOKEN}
        %w:2 = stablehlo.while(%i = %n, %u = %t) : {both} cond {{
          %go = stablehlo.compare LT, %i, %ten : ({scalar}, {scalar}) -> tensor<i1>
          stablehlo.return %go : tensor<i1>
        }} do {{
          %j = stablehlo.add %i, %i : {scalar}
          %v = stablehlo.after_all %u, %fresh : {TOKEN}
          stablehlo.return %j, %v : {both}
        }}
        %c:2 = "stablehlo.case"(%n) ({{ stablehlo.return %n, %t : {both} }},
            {{ stablehlo.return %w#0, %w#1 : {both} }}) : ({scalar}) -> ({both})
        %b:2 = stablehlo.optimization_barrier %c#0, %c#1 : {both}
        return %b#0, %b#1 : {both}""",
    )
    assert compiler.load(text, target)(None, 3) == (12, None)


@pytest.mark.parametrize(
    "op",
    [
        f'%0 = "stablehlo.outfeed"(%x, %t) : ({V}, {TOKEN}) -> {TOKEN}',
        f'%0:2 = "stablehlo.infeed"(%t) : ({TOKEN}) -> ({V}, {TOKEN})',
        '%0 = "stablehlo.send"(%x, %t) {is_host_transfer = true, channel_handle = '
        f"#stablehlo.channel_handle<handle = 1, type = 2>}} : ({V}, {TOKEN}) -> {TOKEN}",
    ],
)
def test_host_transfers_are_refused(compiler, op):
    text = main_of(f"%x: {V}, %t: {TOKEN}", V, op, f"return %x : {V}")
    [error] = compiler.refusal(text, XLA).diagnostics
    assert (error.line, "is a host transfer" in error.message) == (2, True)


def test_python_callbacks_are_refused(compiler):
    text = stablehlo_of(lambda x: jax.debug.print("{}", x, ordered=True) or x, X)
    assert "callback to the exporter's Python" in compiler.refusal(text, XLA).detail
