import re
from random import Random

from hypothesis import given, settings
from hypothesis import strategies as st

from tensorkiln.compiler.frontends.hlo.opcodes import OPCODES
from tensorkiln.compiler.frontends.hlo.syntax.parser import parse
from tensorkiln.compiler.frontends.hlo.syntax.printer import print_module
from tensorkiln.compiler.frontends.hlo.syntax.shapes import BITS, Array, Layout, Tuple
from tensorkiln.compiler.frontends.hlo.syntax.tree import Computation, Instruction, Module, Values
from tensorkiln.compiler.source import Position
from tensorkiln.schema.problem import Fault
from tests.compiler.hlo.samples import CURRENT, OLD
from tests.support.building import XLA

NOWHERE = Position("source-0", 1, 1)
TEXTS = [sample.text for sample in (OLD | CURRENT).values()]
NAMES = ["x", "add.1", "_a-b", "f32", "token", "ROOT", "ENTRY", "inf", "HloModule", "0"]
ATTRIBUTES = {
    "window": "{size=3x3 pad=1_1x1_1}",
    "dim_labels": "b01f_01io->b01f",
    "replica_groups": "[2,2]<=[2,2]T(1,0)",
    "literal": "s32[2]{0} {1, 2}",
    "backend_config": '{"a": ["}", "\\""], /* { */ "b": {}}',
    "unheard-of": '"a, b = c"',
}


@st.composite
def arrays(draw):
    dims = tuple(draw(st.lists(st.none() | st.integers(0, 999), max_size=3)))
    bounded = frozenset(axis for axis, n in enumerate(dims) if n is not None and n % 3 == 0)
    orders = st.permutations(range(len(dims))).map(tuple)
    layouts = st.builds(Layout, orders, st.sampled_from(["", "T(8,128)(2,1)S(1)", "T(*,2)E(4)"]))
    element = draw(st.sampled_from(sorted(set(BITS) - {"token"})))
    return Array(element, dims, bounded, draw(st.none() | layouts))


shapes = st.recursive(
    arrays(), lambda inner: st.lists(inner, max_size=3).map(tuple).map(Tuple), max_leaves=4
)


def literal_of(shape):
    if isinstance(shape, Tuple):
        return [literal_of(item) for item in shape.items]
    return Values("{" * shape.rank + "-1.5e+3" + "}" * shape.rank, NOWHERE)


@st.composite
def modules(draw):
    names = st.lists(st.sampled_from(NAMES), min_size=1, max_size=3, unique=True)
    computations = []
    for computation in draw(names):
        body = []
        for name in draw(names):
            opcode = draw(st.sampled_from(["constant", "parameter", "add", "custom-call"]))
            made = Instruction(name, draw(shapes), opcode, NOWHERE)
            made.attributes = dict(draw(st.lists(st.sampled_from(sorted(ATTRIBUTES.items())))))
            if opcode == "constant":
                made.literal = literal_of(made.shape)
            elif opcode == "parameter":
                made.number = draw(st.integers(0, 9))
            elif body:
                made.operands = draw(st.lists(st.sampled_from(body), max_size=3))
            if computations:
                callees = draw(st.lists(st.sampled_from(computations), min_size=1, max_size=2))
                made.callees = {"to_apply": callees[:1], "called_computations": callees[1:]}
            body.append(made)
        computations.append(Computation(computation, NOWHERE, body, draw(st.sampled_from(body))))
    return Module("m", {"replica_count": "2"}, computations, draw(st.sampled_from(computations)))


def contents(module):
    """All of a tree but its positions."""

    def values(literal):
        return list(map(values, literal)) if isinstance(literal, list) else literal and literal.text

    def instruction(each):
        operands = [operand.name for operand in each.operands]
        callees = {key: [callee.name for callee in named] for key, named in each.callees.items()}
        parts = (each.name, each.shape, each.opcode, each.attributes, each.number)
        return (*parts, operands, callees, values(each.literal))

    bodies = [
        (each.name, each.root.name, list(map(instruction, each.instructions)))
        for each in module.computations
    ]
    return module.name, module.attributes, module.entry.name, bodies


@settings(max_examples=60)
@given(modules() | st.sampled_from(TEXTS).map(lambda text: parse(text, "source-0")))
def test_printing_and_then_parsing_is_the_identity(module):
    assert contents(parse(print_module(module), "source-0")) == contents(module)


def mutate(random):
    """A sample with a token or two changed, mostly to one of its own kind so that it parses."""
    tokens = re.findall(r"\s+|[%\w.-]+|.", random.choice(TEXTS))
    for _ in range(random.choice([1, 1, 2])):
        place = random.choice([i for i, token in enumerate(tokens) if token.strip()])
        old = tokens[place]
        if old.isdigit():
            choices = ["0", "1", "2", "-1", "99", "4294967296", "?", "<=3", "9" * 5000]
        elif old in BITS or old in OPCODES:
            choices = sorted(BITS if old in BITS else OPCODES)
        elif old.isidentifier():
            choices = [token for token in tokens if token.isidentifier()]
        else:
            choices = ["", "é", '"', "/*", old * 2, random.choice(tokens)]
        tokens[place] = random.choice(choices)
    return "".join(tokens)


def test_mutated_text_compiles_or_gets_a_diagnostic(compiler):
    problems = {}
    for text in (mutate(Random(seed)) for seed in range(200)):
        try:
            compiler.emit(text, XLA, "stablehlo", format="hlo")
        except Fault as fault:
            problems[text] = fault.problem
    assert len(problems) > 100
    for text, problem in problems.items():
        assert problem.code in ("invalid_program", "unsupported_program"), (text, problem)
        assert 1 <= (problem.diagnostics[0].line or 0) <= text.count("\n") + 1, (text, problem)
