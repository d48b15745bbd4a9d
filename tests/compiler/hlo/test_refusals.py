import pytest

from tests.compiler.hlo.samples import ADD, module
from tests.support.building import XLA

OPERANDS = "v = f32[4] parameter(0) z = f32[] constant(0) k = token[] after-all() "
OPERANDS += "t = (f32[4]) tuple(v)\n"
CALLEES = ADD + " same { p = f32[4] parameter(0) }"

# Each instruction goes on line 5, with `^` just before the place that the error must point at.
INVALID = {
    "r = ^F32[4] negate(v)": "unknown element type 'F32'; did you mean f32?",
    "r = ^float32[4] negate(v)": "did you mean f32?",
    "r = f32[4,^x] negate(v)": "expected a dimension's size, not 'x'",
    "^\x1b[32mr = f32[4] negate(v)": "colour codes",
    "r = f32[4] ^mul(v, v)": "unknown opcode 'mul'; did you mean multiply?",
    "r = f32[4] ^add(v)": "takes 2 operands, not 1",
    "r = f32[4] add(v, ^w)": "'w' is not defined",
    "r = f32[4] negate(f32[5] ^v)": "'v' is f32[4], but is used as f32[5]",
    "v = f32[4] ^negate(v)": "'v' is already defined on line 4",
    "r = f32[4] call(v), to_apply=^other": "there is no computation 'other'",
    "r = f32[4] negate(v), metadata=^{\nq = f32[4] negate(v)": "this '{' is never closed",
    'r = f32[4] negate(v), metadata={op_name=^"a}': "this string is never closed",
    "r = f32[4] ^negate(v), colour=red": 'unexpected attribute "colour"',
    "r = f32[4,2] ^broadcast(v)": "attribute dimensions is expected",
    "r = f32[4] ^parameter(2)": "has no parameter 1",
    "r = f32[4] ^parameter(0)": "repeats the number 0",
    "r = f32[4] ^constant({...})": "were elided",
    "r = f32[4] ^constant(f32[4] {...})": "were elided",
    "r = (s32[], f32[4]) ^constant((1, {...}))": "were elided",
    "r = f32[4] constant(^{1, 2, 3})": "has 3 values, but f32[4] needs 4",
    "r = f32[4] constant(^1)": "has 1 value, but f32[4] needs 4",
    "r = f32[2,2] constant(^{1, 2, 3, 4})": "nest as f32[2,2] does",
    "r = f32[2] constant(^f32[3] {1, 2, 3})": "is a f32[3], but is declared f32[2]",
    "r = s8[2] constant({1, ^300})": "out of range",
    "r = f32[] ^constant(true)": "values of pred alone",
    "r = f32[5] ^reshape(v)": "the 4 elements of f32[4] into the 5 of f32[5]",
    "r = f32[?] ^reshape(v)": "sizes must be known",
    "r = f32[5] ^bitcast(v)": "cannot read the 128 bits",
    "r = f32[5] ^copy(v)": "gives f32[4], but is declared f32[5]",
    "r = f16[4] ^negate(v)": "gives f32[4], but is declared f16[4]",
    "r = f32[4] ^add(z, z)": "gives f32[], but is declared f32[4]",
    "r = f32[4] ^add(v, t)": "takes arrays, but 't' is (f32[4])",
    "r = (f32[5]) ^tuple(v)": "gives (f32[4]), but is declared (f32[5])",
    "r = s32[4] ^get-tuple-element(t), index=0": "gives f32[4], but is declared s32[4]",
    "r = f32[4] ^get-tuple-element(t), index=1": "takes item 1",
    "r = f32[4] ^transpose(v), dimensions={1}": "each dimension of f32[4] once",
    "r = f32[5] ^fusion(v), kind=kLoop, calls=same": "gives f32[4], but is declared f32[5]",
    "r = f32[4] ^call(z), to_apply=same": "passes (f32[]) to 'same', which takes (f32[4])",
    "r = f32[4] ^while(v), condition=same, body=same": "condition that returns pred[]",
    "r = f32[2] ^reduce(v, z), dimensions={0}, to_apply=add": "f32[2] reduce(f32[4], f32[]) is not",
    "r = f32[4] ^sort(v), dimensions={}": "one integer for dimensions",
    'r = f32[4] ^custom-call(v), custom_call_target="f", api_version=API_VERSION_TYPED_FFI, '
    'backend_config="raw"': "MLIR dictionary",
}
UNSUPPORTED = {
    "r = (f32[4], token[]) ^infeed(k)": "infeed 'r' is a host transfer",
    "r = token[] ^outfeed(v, k)": "host transfer",
    "r = (f32[4], u32[], token[]) ^send(v, k), is_host_transfer=true": "host transfer",
    "r = (f32[4], u32[], token[]) ^recv(k), channel_id=1": "several replicas",
    "r = f32[4] ^all-reduce(v), replica_groups={{0,1}}, to_apply=add": "several replicas",
    "r = f32[4] ^all-reduce(v), replica_groups=[1,4]<=[4], to_apply=add": "several replicas",
    "r = f32[4] ^all-reduce(v), replica_groups=mesh['axis_0'=2] {'axis_0'}": "several replicas",
    "r = f32[8] ^all-gather(v), replica_groups={}, dimensions={0}": "turns f32[4] into f32[8]",
    "r = (f32[4], f32[4]) ^all-to-all(v, v)": "each of 2 devices",
    "r = f32[4] ^collective-permute(v), source_target_pairs={{0,1}}": "several replicas",
    "r = u64[2] ^rng-get-and-update-state(), delta=1": "keeps state between calls",
    "r = f32[4] ^select-and-scatter(v, v, z), window={size=1 rhs_dilate=2}": "dilated window",
    "r = f32[1000000,250000] ^constant({{1}})": "too large",
    "r = f32[1000000,250000] ^constant(0)": "too large",
    "r = ^f32[4000000000,4000000000] parameter(1)": "at most 2^56 elements",
    "r = " + "(" * 65 + "^" + "(" * 100_000: "nested over 64 levels",
    "r = pred[?] ^convert(f32[?] parameter(1))": "needs fixed sizes",
    "r = f8e5m2[4] ^convert(v)": "the entry takes or returns",
}


@pytest.mark.parametrize("marked", [*INVALID, *UNSUPPORTED], ids=lambda text: text[:50])
def test_a_refusal_names_its_cause_and_place(compiler, marked):
    problem = compiler.refusal(module(OPERANDS + marked.replace("^", ""), CALLEES), XLA)
    assert problem.code == ("invalid_program" if marked in INVALID else "unsupported_program")
    (error,) = problem.diagnostics
    assert (INVALID | UNSUPPORTED)[marked] in error.message
    assert (error.line, error.column) == (5, marked.index("^") + 1)


def test_an_elided_constant_says_how_to_print_it(compiler):
    (error,) = compiler.refusal(module("w.3 = f32[64,10]{1,0} constant({...})"), XLA).diagnostics
    assert "constant 'w.3'" in error.message
    assert "xla_dump_large_constants" in error.help


@pytest.mark.parametrize(
    ("header", "instruction"),
    [
        (", replica_count=2", "r = f32[4] all-reduce(v), replica_groups={}, to_apply=add"),
        (", num_partitions=2", "r = u32[] partition-id()"),
    ],
)
def test_the_header_can_show_that_several_devices_are_needed(compiler, header, instruction):
    (error,) = compiler.refusal(module(OPERANDS + instruction, ADD, header), XLA).diagnostics
    assert "the module is for 2" in error.message
    assert error.line == 5


def chain(length):
    calls = (f"c{i} {{ x = f32[] call(), to_apply=c{i + 1} }}\n" for i in range(length))
    return f"ENTRY {''.join(calls)}c{length} {{ x = f32[] constant(1) }}"


@pytest.mark.parametrize(
    ("text", "message", "line"),
    [
        (module("x = f32[] call(), to_apply=main"), "HLO has no recursion", 3),
        (module("x = f32[] constant(1)") * 2, "a second module starts here", 6),
        (module("x = f32[] constant(1)")[:-3], "but the text ends here", 4),
        ("ENTRY e () -> s32[] {\nx = f32[] constant(1) }", "is declared to return s32[]", 2),
        (chain(201), "nested over 200 levels", 1),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_faulty_module_is_refused(compiler, text, message, line):
    (error,) = compiler.refusal(text, XLA).diagnostics
    assert message in error.message
    assert error.line == line


def test_nesting_up_to_the_limits_is_accepted(compiler):
    assert compiler.load(chain(200), XLA)() == 1
    nested = module(f"x = {'(' * 64}f32[]{')' * 64} constant({'(' * 64}1{')' * 64})")
    assert b"tensor<f32>" in compiler.emit(nested, XLA, "stablehlo")
