"""From a seed to a program."""

import pkgutil
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

from fuzz import rules
from fuzz.draw import Draw, Unfit
from fuzz.program import Program
from fuzz.rules.jax import calls
from fuzz.rules.stablehlo import operations
from fuzz.values import Value

for _module in pkgutil.walk_packages(rules.__path__, f"{rules.__name__}."):
    import_module(_module.name)  # each registers its rules

RULE_NAMES = sorted([*calls.JAX.names, *operations.STABLEHLO.names])
_LENGTHS = {1: 1, 2: 3, 3: 4, 4: 3, 5: 2, 7: 1}
# The chance that a step is written in StableHLO, and how many programs have that chance.
_STABLEHLO_SHARES = {0.0: 6, 0.4: 2, 1.0: 2}


def generate(seed: int, focus: Sequence[str] = ()) -> Program:
    d = Draw(seed, focus)
    length, share = d.weighted(_LENGTHS), d.weighted(_STABLEHLO_SHARES)
    length += 2 * d.is_swarm
    made: list[Value] = []
    usable: list[Value] = []
    while not usable:
        with suppress(Unfit):
            usable.append(d.fresh(d.shape(), d.dtype(), constant=0))
    while length:
        x = usable[-1] if d.chance(0.8) else d.choice(usable)
        add_step = operations.add_step if d.chance(0.5 if focus else share) else calls.add_step
        with suppress(Unfit):
            results = add_step(d, x)
            made += results
            d.values += results
            usable += [value for value in d.shuffled(results) if value.size]
            length -= 1
    live = Program(str(seed), d.inputs, d.steps, made).pruned()
    read = {value for step in live.steps for value in step.operands}
    outputs = [value for value in made if value not in read or d.chance(0.1)]
    return Program(live.name, live.inputs, live.steps, outputs)
