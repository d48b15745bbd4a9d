"""A computation's parameters are numbered from 0, with no gap or repeat."""

from tensorkiln.compiler.frontends.hlo.syntax.tree import Module


def check_parameters(module: Module) -> None:
    for computation in module.computations:
        for place, parameter in enumerate(computation.parameters):
            if parameter.number == place - 1:
                raise parameter.error(f"repeats the number {parameter.number}")
            if parameter.number != place:
                raise parameter.error(
                    f"has the number {parameter.number}, "
                    f"but '{computation.name}' has no parameter {place}"
                )
