"""Small programs whose values are known."""

import itertools
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]
MLP = ROOT / "examples" / "mlp.hlo"
MLP_INPUT = np.array([[1, 2, 3, 4], [-1, 0.5, 2, -3]], np.float32)
MLP_OUTPUT = np.array([[-4.25, 2.75], [27.75, -18.5]], np.float32)

_serial = itertools.count(1)


def adder(constant=None):
    """`x + constant`, for two floats. With no constant, a program that no other test compiles."""
    constant = 1000 + next(_serial) if constant is None else constant
    return f"""HloModule adder
ENTRY main {{
  x = f32[2] parameter(0)
  c = f32[2] constant({{{constant}, {constant}}})
  ROOT y = f32[2] add(x, c)
}}
"""


def slow(layers=150):
    """A new program with a kernel for each layer, which keeps the compiler busy for a long time."""
    rows = 8 + next(_serial)
    lines = [f"x0 = f32[{rows},8] parameter(0)"]
    for i in range(layers):
        lines += [
            f"w{i} = f32[{8 + i},{9 + i}] parameter({i + 1})",
            f"d{i} = f32[{rows},{9 + i}] dot(x{i}, w{i}), "
            "lhs_contracting_dims={1}, rhs_contracting_dims={0}",
            f"x{i + 1} = f32[{rows},{9 + i}] tanh(d{i})",
        ]
    body = "\n  ".join(lines)
    return f"HloModule slow\nENTRY main {{\n  {body}\n}}\n"


NESTED = """HloModule nested
ENTRY main {
  x = f32[2] parameter(0)
  p = (f32[2], (s32[], bf16[2])) parameter(1)
  w = f32[2] get-tuple-element(p), index=0
  rest = (s32[], bf16[2]) get-tuple-element(p), index=1
  n = s32[] get-tuple-element(rest), index=0
  h = bf16[2] get-tuple-element(rest), index=1
  y = f32[2] multiply(x, w)
  m = s32[] negate(n)
  hh = bf16[2] add(h, h)
  inner = (s32[], bf16[2]) tuple(m, hh)
  ROOT out = (f32[2], (s32[], bf16[2])) tuple(y, inner)
}
"""

SYNTAX_ERROR = (
    "HloModule bad\nENTRY main {\n  x = f32[2] parameter(0)\n  ROOT y = f32[2] ad(x, x)\n}\n"
)
