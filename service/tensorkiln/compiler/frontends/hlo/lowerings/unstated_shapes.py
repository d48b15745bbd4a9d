"""Fill in the shapes that were left out, as in `y = add(x, x)`, by asking XLA about each."""

from tensorkiln.compiler.frontends.hlo import xla
from tensorkiln.compiler.frontends.hlo.lowerings.labels import label
from tensorkiln.compiler.frontends.hlo.rewriting import Builder
from tensorkiln.compiler.frontends.hlo.syntax.shapes import UNSTATED, Shape
from tensorkiln.compiler.frontends.hlo.syntax.tree import Computation, Instruction, Module


def infer_shapes(module: Module) -> None:
    for each in module.instructions():
        if each.shape is UNSTATED:
            each.shape = _inferred(module, each)


def _inferred(module: Module, each: Instruction) -> Shape:
    """Parse the instruction alone, with stand-ins for its operands and callees."""
    trial = Module("trial", {}, [], module.entry)
    build = Builder(trial, each, [])

    def stand_in(callee: Computation) -> Computation:
        return build.computation(
            [parameter.shape for parameter in callee.parameters],
            lambda inner, _: inner.add("custom-call", callee.root.shape, custom_call_target='"f"'),
        )

    def alone(inner: Builder, operands: list[Instruction]) -> Instruction:
        made = inner.add(each.opcode, UNSTATED, *operands)
        made.attributes = {k: v for k, v in each.attributes.items() if k != "sharding"}
        made.callees = {key: list(map(stand_in, named)) for key, named in each.callees.items()}
        return made

    trial.entry = build.computation([operand.shape for operand in each.operands], alone)
    label(trial)
    return xla.result_shape(trial)
