"""Many small programs, compiled as one, against what XLA computes for them."""

import re

import jax
import numpy as np
from jaxlib import xla_client
from jaxlib.mlir import ir

from tensorkiln.compiler import mlir
from tests.support.building import assert_same_values, stablehlo_of


def text_of(program, *arguments):
    if isinstance(program, str):
        return program
    with jax.enable_x64(True):
        return stablehlo_of(program, *arguments)


def joined(texts):
    """A module that takes every program's arguments and gives every program's results."""
    functions, calls, parameters, results = [], [], {}, {}
    with mlir.session():
        for i, text in enumerate(texts):
            module = ir.Module.parse(text)
            type_ = mlir.functions(module)["main"].type
            functions += [re.sub(r"@(\w+)", rf"@\1_{i}", str(each)) for each in module.body]
            taken = {f"%a{i}_{j}": str(each) for j, each in enumerate(type_.inputs)}
            calls.append(
                f"%r{i}:{len(type_.results)} = call @main_{i}({', '.join(taken)}) : {type_}"
            )
            parameters |= taken
            results |= {f"%r{i}#{j}": str(each) for j, each in enumerate(type_.results)}
    head = ", ".join(f"{name}: {type_}" for name, type_ in parameters.items())
    types = ", ".join(results.values())
    body = [*calls, f"return {', '.join(results)} : {types}"]
    return "\n".join([*functions, f"func.func @main({head}) -> ({types}) {{", *body, "}"])


def assert_agrees_with_xla(compiler, *cases):
    """Each case is a JAX function or a program's text, then its arguments."""
    text = joined([text_of(*case) for case in cases])
    arguments = [np.asarray(argument) for _, *given in cases for argument in given]
    options = xla_client.CompileOptions()
    options.executable_build_options.debug_options.xla_backend_optimization_level = 0
    [device, *_] = jax.devices("cpu")
    reference = device.client.compile_and_load(text, xla_client.DeviceList((device,)), options)
    with jax.enable_x64(True):
        want = reference.execute([jax.device_put(argument) for argument in arguments])
        assert_same_values(compiler.load(text)(*arguments), want)
