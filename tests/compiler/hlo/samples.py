"""Small HLO programs with their right values: one for each spelling that needs a pass."""

from typing import Any, NamedTuple

import ml_dtypes
import numpy as np

ADD = "add { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT s = f32[] add(a, b) }"


def f32(values):
    return np.array(values, np.float32)


def s32(values):
    return np.array(values, np.int32)


def module(body, before="", header=""):
    """The body starts on line 4, unless `before` has several lines."""
    return f"HloModule sample{header}\n{before}\nENTRY main {{\n{body.strip()}\n}}\n"


class Sample(NamedTuple):
    text: str
    inputs: tuple
    output: Any
    note: str | None = None


V = f32([3, -1, 2, 0.5])
M = s32([[1, 2, 3], [4, 5, 6]])
PV = "v = f32[4] parameter(0)\n"
PM = "m = s32[2,3] parameter(0)\n"

OLD = {
    "header and names": Sample(
        """HloModule cluster_0[_XlaCompiledKernel=true,_XlaNumConstantArgs=0].v3:
        ENTRY %cluster_0[_XlaCompiledKernel=true,_XlaNumConstantArgs=0].v3 (f32: f32[4]) -> f32[4] {
          f32 = f32[4]{0} parameter(0)
          token = token[] after-all()
          inf = f32[4]{0} add-dependency(f32, token)
          ROOT ROOT = f32[4]{0} negate(f32[4]{0} inf)
        }""",
        (V,), -V, "colon",
    ),
    "comparisons": Sample(
        module(
            PV + "two = f32[4] constant({2, 2, 2, 2})\n"
            "r = (pred[4], pred[4], pred[4], pred[4], pred[4], pred[4]) tuple("
            "pred[4] equal-to(v, two), pred[4] not-equal-to(v, two), pred[4] less-than(v, two),"
            "pred[4] less-than-or-equal-to(v, two), pred[4] greater-than(v, two),"
            "pred[4] greater-than-or-equal-to(v, two))"
        ),
        (V,), (V == 2, V != 2, V < 2, V <= 2, V > 2, V >= 2), "less-than is now compare",
    ),
    "shapes in constants": Sample(
        module(
            "a = s32[2,1]{1,0} constant(s32[2,1] { { /*i0=0*/ 7 }, { 8 } })\n"
            "b = ((f32[1]), s32[]) constant(((f32[1]), s32[]) ((f32[1]) (f32[1] {5}), 6))\n"
            "r = (s32[2,1], ((f32[1]), s32[])) tuple(a, b)"
        ),
        (), (s32([[7], [8]]), ((f32([5]),), s32(6))), "repeats its shape",
    ),
    "packed predicates": Sample(
        module("r = pred[2,3] constant({ { 110 }, { 001 } })"),
        (), np.array([[1, 1, 0], [0, 0, 1]], bool), "pred constant",
    ),
    "shape in sharding": Sample(
        module(PV + "r = f32[4] abs(v), sharding={f32[2] devices=[2]0,1}"),
        (V,), abs(V), "sharding",
    ),
    "cross-replica-sum": Sample(
        module(PV + 'r = f32[4] cross-replica-sum(v), all_reduce_id=2, barrier="b"'),
        (V,), V, "cross-replica-sum is now all-reduce",
    ),
    "dot": Sample(
        module(PM + "w = s32[3] constant({1, 10, 100})\nr = s32[2] dot(m, w)"),
        (M,), s32([321, 654]), "contracting",
    ),
    "vector of start indices": Sample(
        module(
            PM + "part = s32[1,2] dynamic-slice(m, s32[2] constant({1, 1})), "
            "dynamic_slice_sizes={1,2}\n"
            "r = s32[2,3] dynamic-update-slice(m, part, s32[2] constant({0, 0}))"
        ),
        (M,), s32([[5, 6, 3], [4, 5, 6]]), "scalar index",
    ),
    "gather": Sample(
        module(
            PM + "r = s32[2,2] gather(m, s32[2] constant({2, 0})), output_window_dims={0}, "
            "elided_window_dims={1}, gather_dims_to_operand_dims={1}, window_bounds={2,1}"
        ),
        (M,), M[:, [2, 0]], "window_bounds is now slice_sizes",
    ),
    "implicit broadcasts": Sample(
        module(
            PM + "s = s32[2,3] multiply(s32[] constant(2), m)\n"
            "r = s32[2,3] subtract(s, s32[2,1] constant({{1}, {10}}))"
        ),
        (M,), 2 * M - s32([[1], [10]]), "broadcast",
    ),
    "iota and map": Sample(
        module(PV + "r = f32[4] map(v, f32[4] iota()), to_apply=add", ADD),
        (V,), V + f32([0, 1, 2, 3]), "iota_dimension",
    ),
    "sort of keys and values": Sample(
        module(PV + "r = (f32[4], s32[4]) sort(v, s32[4] constant({0, 1, 2, 3}))"),
        (f32([np.nan, 2, -1, 2]),), (f32([-1, 2, 2, np.nan]), s32([2, 1, 3, 0])), "comparator",
    ),
    "select of tuples": Sample(
        module(
            "p = pred[] parameter(0)\n"
            "a = (s32[], (f32[2])) constant((1, ({2, 3})))\n"
            "b = (s32[], (f32[2])) constant((4, ({5, 6})))\n"
            "r = (s32[], (f32[2])) tuple-select(p, a, b)"
        ),
        (np.False_,), (s32(4), (f32([5, 6]),)), "not tuples",
    ),
    "unsigned size": Sample(
        module(PM + "t = token[] after-all(m)\nr = u32[] get-dimension-size(m), dimensions={1}"),
        (M,), np.uint32(3), "s32",
    ),
}  # fmt: skip

_GRID = np.arange(15, dtype=np.int32).reshape(3, 5)
_GRID_IN_TILES = s32([0, 1, 5, 6, 2, 3, 7, 8, 4, 0, 9, 0, 10, 11, 0, 0, 12, 13, 0, 0, 14, 0, 0, 0])
_CUBE = np.arange(24, dtype=np.int32).reshape(2, 3, 4)
_WIDE = [-(2**63), -7, 2**62 + 12345, 2**63 - 1]

CURRENT = {
    "no module line": Sample(
        "// pasted\nf (v: f32[4]) -> f32[4] {\n" + PV + "r = f32[4] negate(v)\n}", (V,), -V
    ),
    "log prefixes": Sample(
        "".join(
            f"2019-03-04 05:06:07.123456: I tensorflow/compiler/xla/service/dump.cc:61] {line}\n"
            f"I0304 05:06:07.123456    4242 dump.cc:61] \n"
            for line in module(PV + "r = f32[4] negate(v)").split("\n")
        ),
        (V,), -V,
    ),
    "annotations": Sample(
        module(
            'v = f32[4]{0:T(128)S(1)} parameter(0), parameter_replication={false}, origin={{"v"}}\n'
            'n = f32[4] negate(v), metadata={op_name="a}b{...}" stack_frame_id=1}\n'
            "r = f32[4] fusion(n), kind=kLoop, calls=main.1, control-predecessors={%n},\n"
            '  backend_config={"queue": "0", "wait": []}, sharding={devices=[2]<=[2]},\n'
            "  frontend_attributes={a={n = 1 : i32}}, output_to_operand_aliasing={{}: (0, {})}",
            'FileNames\n1 "a.py"\nFunctionNames\n1 "f"\n'
            "FileLocations\n1 {file_name_id=1 function_name_id=1 line=3}\n"
            "StackFrames\n1 {file_location_id=1 parent_frame_id=1}\n"
            'main.1 { p = f32[4] parameter(0)  s = f32[4] add(p, p) }, execution_thread="other"',
            ", is_scheduled=true, num_partitions=2, input_output_alias={ {}: (0, {}, may-alias) }, "
            "entry_computation_layout={(f32[4]{0:T(128)})->f32[4]{0}}",
        ),
        (V,), -2 * V,
    ),
    "inline and shapeless instructions": Sample(
        module(
            PV + "sum = reduce(multiply(v, v), f32[] constant(0)), dimensions={0}, to_apply={\n"
            "  ROOT s = add(f32[] parameter(0), f32[] parameter(1)) }\nr = tuple(sum, v)"
        ),
        (V,), (f32(14.25), V),
    ),
    "constants": Sample(
        module(
            "r = (f32[2,2], c64[1], f32[2,0,3], s32[2], f32[1,1]) tuple("
            "f32[2,2]{0,1} constant({{-inf, nan}, {1e-3, 4}}), c64[1] constant({(1, -2)}),"
            "f32[2,0,3] constant({ {}, {} }), s32[2] constant(0), f32[1,1] constant(7))"
        ),
        (),
        (
            f32([[-np.inf, np.nan], [1e-3, 4]]), np.complex64([1 - 2j]), f32(np.zeros((2, 0, 3))),
            s32([0, 0]), f32([[7]]),
        ),
    ),
    "bitcasts between layouts": Sample(
        module(
            "x = s32[2,3,4]{0,2,1} parameter(0)\nb = s32[4,6]{0,1} bitcast(x)\n"
            "c = s32[4,6]{1,0} copy(b)\nd = s32[3,4,2]{1,0,2} bitcast(c)\n"
            "r = (s32[4,6], s32[3,4,2], s32[24]) tuple(b, d, s32[24] bitcast(b))"
        ),
        (_CUBE,),
        (
            _CUBE.transpose(1, 2, 0).reshape(6, 4).T,
            _CUBE.transpose(1, 2, 0).reshape(6, 4).T.reshape(2, 3, 4).transpose(1, 2, 0),
            _CUBE.transpose(1, 2, 0).ravel(),
        ),
    ),
    "bitcasts of tiles": Sample(
        module(
            "x = s32[3,5]{1,0:T(2,2)} parameter(0)\nflat = s32[24]{0} bitcast(x)\n"
            "r = (s32[24], s32[3,5], s32[1,3,5]) tuple(flat, s32[3,5]{1,0:T(2,2)} bitcast(flat),"
            "s32[1,3,5]{2,1,0:T(2,2)} bitcast(x))"
        ),
        (_GRID,), (_GRID_IN_TILES, _GRID, _GRID[None]),
    ),
    "bitcasts between types": Sample(
        module(
            PV + "bytes = u8[2,8] bitcast(v)\n"
            "r = (s32[2,2], u8[2,8], f64[2]) tuple(s32[2,2] bitcast(v), bytes, "
            "f64[2] bitcast(bytes))"
        ),
        (V,), (V.view(np.int32).reshape(2, 2), V.view(np.uint8).reshape(2, 8), V.view(np.float64)),
    ),
    "asynchronous pairs": Sample(
        module(
            PV + "a = (f32[4], f32[4], u32[]) copy-start(v), cross_program_prefetch_index=0\n"
            "b = ((f32[4]), f32[4], s32[]) async-start(f32[4] copy-done(a)), calls=minus\n"
            "c = f32[4] async-done(((f32[4]), f32[4], s32[]) async-update(b))\n"
            "d = f32[4] all-reduce-start(c), replica_groups={{0}}, to_apply=add\n"
            "e = (f32[4], f32[4]) all-gather-start(f32[4] all-reduce-done(d)), dimensions={0}\n"
            "f = ((f32[4]), f32[2], s32[]) slice-start(f32[4] all-gather-done(e)), slice={[1:3]}\n"
            "r = f32[2] call(f), to_apply=finish",
            ADD + "minus { n = f32[4] negate(f32[4] parameter(0)) }"
            "finish { n = f32[2] slice-done(((f32[4]), f32[2], s32[]) parameter(0)) }",
        ),
        (V,), -V[1:3],
    ),
    "one device": Sample(
        module(
            PV + "a = (f32[4]) all-to-all(v), replica_groups=[1,1]<=[1]\n"
            "b = f32[4] collective-permute(v), source_target_pairs={{0,0}}\n"
            "c = f32[4] collective-permute(v), source_target_pairs={}\n"
            'd = f32[4] domain(v), domain={kind="sharding", entry={replicated}, exit={manual}}\n'
            "r = ((f32[4]), f32[4], f32[4], f32[4], u32[]) tuple(a, b, c, f32[4] opt-barrier(d), "
            "u32[] replica-id())"
        ),
        (V,), ((V,), V, 0 * V, V, np.uint32(0)),
    ),
    "mixed precision": Sample(
        module(
            PV + "h = bf16[4] convert(v)\nsum = bf16[4] add(h, v)\n"
            "total = bf16[] reduce(h, f32[] constant(0)), dimensions={0}, to_apply=add\n"
            "d = f32[] dot(s8[4] constant({1, 2, 3, -4}), h), lhs_contracting_dims={0}, "
            "rhs_contracting_dims={0}\nr = (bf16[4], bf16[], f32[]) tuple(sum, total, d)",
            ADD,
        ),
        (V,), ((2 * V).astype(ml_dtypes.bfloat16), ml_dtypes.bfloat16(4.5), f32(5)),
    ),
    "element types": Sample(
        module(
            "u = u32[2] parameter(0)\np = pred[3] iota(), iota_dimension=0\n"
            "r = (u32[2], u32[2], pred[3], s8[3], pred[2]) tuple(u32[2] abs(u), u32[2] sign(u), p,"
            "s8[3] bitcast-convert(p), pred[2] convert(c64[2] constant({(0, 0), (0, 1)})))"
        ),
        (np.uint32([0, 2**32 - 1]),),
        (
            np.uint32([0, 2**32 - 1]), np.uint32([0, 1]), np.array([False, True, True]),
            np.int8([0, 1, 1]), np.array([False, True]),
        ),
    ),
    "top k": Sample(
        module(
            PV + "a = (f32[2], s32[2]) topk(v), k=2, largest=true, is_stable=true\n"
            "b = (f32[3], s32[3]) topk(v), k=3, largest=false\n"
            'c = (f32[1], s32[1]) custom-call(v), custom_call_target="TopK"\nr = tuple(a, b, c)'
        ),
        (V,),
        ((f32([3, 2]), s32([0, 2])), (f32([-1, 0.5, 2]), s32([1, 3, 2])), (f32([3]), s32([0]))),
    ),
    "functions of CHLO": Sample(
        module(PV + "r = f32[4] asinh(f32[4] sinh(v))"), (V,), V
    ),
    "total order": Sample(
        module(PV + "r = pred[4] compare(v, f32[4] abs(v)), direction=LT, order=TOTAL"),
        (f32([-0.0, 0, -1, 1]),), np.array([True, False, True, False]),
    ),
    "scan": Sample(
        module(
            PM + "r = (s32[2,3], s32[2]) scan(m, s32[2] constant({0, 100})), dimensions={1}, "
            "num_carries=1, is_reverse=true, to_apply=step",
            "step { x = s32[2] parameter(0)  sum = s32[2] parameter(1)"
            "  t = (s32[2], s32[2]) tuple(sum, s32[2] add(x, sum)) }",
        ),
        (M,), (s32([[5, 3, 0], [111, 106, 100]]), s32([6, 115])),
    ),
    "high products": Sample(
        module(
            "x = s64[4] parameter(0)\nu = u8[2] parameter(1)\n"
            "y = s64[4] reverse(x), dimensions={0}\n"
            "r = (s64[4], u8[2]) tuple(s64[4] mulhi(x, y), u8[2] mulhi(u, u))"
        ),
        (np.int64(_WIDE), np.uint8([255, 100])),
        (
            np.int64([a * b >> 64 for a, b in zip(_WIDE, _WIDE[::-1], strict=True)]),
            np.uint8([254, 39]),
        ),
    ),
    "ragged dot": Sample(
        module(
            "x = f32[3,1] parameter(0)\nw = f32[2,1,1] constant({{{10}}, {{100}}})\n"
            "r = f32[3,1] ragged-dot(x, w, s32[2] constant({1, 2})), lhs_contracting_dims={1}, "
            "rhs_contracting_dims={1}, lhs_ragged_dims={0}, rhs_group_dims={0}"
        ),
        (f32([[1], [2], [3]]),), f32([[10], [200], [300]]),
    ),
    "dot of nine products": Sample(
        module(
            PV + "r = f32[] dot(v, v), lhs_contracting_dims={0}, rhs_contracting_dims={0}, "
            "algorithm=dot_bf16_bf16_f32_x9"
        ),
        (V,), f32(14.25),
    ),
    "control flow": Sample(
        module(
            "n = s32[] parameter(0)\nw = s32[] while(n), condition=small, body=twice\n"
            "r = s32[] conditional(n, w, w), branch_computations={twice, {s = s32[] parameter(0)}}",
            "small { c = pred[] compare(s32[] parameter(0), s32[] constant(20)), direction=LT }"
            "twice { x = s32[] parameter(0)  y = s32[] add(x, x) }",
        ),
        (s32(3),), s32(24),
    ),
}  # fmt: skip
