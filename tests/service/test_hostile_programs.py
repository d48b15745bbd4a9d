"""Small texts that ask for more than any machine has. Each is refused, and harms no other job."""

import pytest

from tests.support.programs import adder

TERABYTE = "250000000000"
DEEP = 100_000
PROGRAMS = {
    "hlo constant": f"HloModule m\nENTRY e {{ ROOT c = f32[{TERABYTE}] constant({{1}}) }}",
    "stablehlo constant": f"""func.func @main() -> tensor<{TERABYTE}xf32> {{
      %0 = stablehlo.constant dense<1.0> : tensor<{TERABYTE}xf32>
      return %0 : tensor<{TERABYTE}xf32> }}""",
    "hlo nesting": f"HloModule m\nENTRY e {{ p = {'(' * DEEP}f32[]{')' * DEEP} parameter(0) }}",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_it_is_refused_before_it_can_exhaust_the_compiler(server, name):
    reply = server.compile(PROGRAMS[name])
    assert reply.status_code == 422
    assert reply.json()["code"] in ("invalid_program", "unsupported_program"), reply.text
    assert server.compile(adder(), emit="stablehlo").status_code == 200
