"""Give everything a name that XLA accepts, and each instruction its place in the uploaded text."""

import itertools

from tensorkiln.compiler.frontends.hlo.syntax.tree import Module


def label(module: Module) -> None:
    """Users' names may repeat, be keywords such as `token`, or be `main`, which the entry gets."""
    serial = itertools.count()
    module.name = "module"
    for computation in module.computations:
        computation.name = f"c{next(serial)}"
        for each in computation.instructions:
            each.name = f"v{next(serial)}"
            # The converter makes op_name the operation's location.
            each.attributes["metadata"] = '{{op_name="{}:{}:{}"}}'.format(*each.at)
