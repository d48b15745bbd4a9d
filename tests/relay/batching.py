"""Many Relay expressions as one program, since a compile costs far more than an operator."""

import re
from typing import NamedTuple

import numpy as np

from tests.support.building import assert_same_values

XLA, IREE = "xla/x86-64-avx2", "x86-64/v3"

_random = np.random.default_rng(0)


def floats(*shape, low=-2, high=2):
    return _random.uniform(low, high, shape).astype("float32")


def integers(*shape, low=-9, high=10, dtype="int32"):
    return _random.integers(low, high, shape).astype(dtype)


def f32(value):
    return np.asarray(value, "float32")


def i32(value):
    return np.asarray(value, "int32")


def type_of(array):
    return f"Tensor[({', '.join(map(str, array.shape))}), {array.dtype.name}]"


class Case(NamedTuple):
    text: str
    """An expression, in which $0, $1... are the operands."""
    operands: list
    want: object


def run_all(compiler, cases, target, definitions=""):
    operands = {id(array): array for case in cases for array in case.operands}
    names = {key: f"%x{number}" for number, key in enumerate(operands)}
    lines = [
        re.sub(
            r"\$(\d)", lambda found, case=case: names[id(case.operands[int(found[1])])], case.text
        )
        for case in cases
    ]
    params = ", ".join(f"{names[key]}: {type_of(array)}" for key, array in operands.items())
    body = "".join(f"  {line},\n" for line in lines)
    program = compiler.load(f"{definitions}def @main({params}) {{(\n{body})}}", target)
    return program(*operands.values())


def assert_all(compiler, cases, target, definitions=""):
    faults = []
    for case, got in zip(cases, run_all(compiler, cases, target, definitions), strict=True):
        try:
            assert_same_values(got, case.want, 2e-5)
        except AssertionError as error:
            faults.append(f"{case.text}: {error}")
    assert not faults, "\n".join(faults)
