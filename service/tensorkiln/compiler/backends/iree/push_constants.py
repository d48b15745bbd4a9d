"""The sizes and offsets that a Vulkan kernel is given. A device need take only 128 bytes of them.

IREE does not count them, and the module then fails to load.
"""

from iree.compiler import ir

from tensorkiln.compiler.backends.iree.walking import operations_named

_MOST_WORDS = 32


def has_too_many_constants(module: ir.OpView) -> bool:
    """For a module at the end of IREE's `executable-sources` phase."""
    dispatches = operations_named(module, "stream.cmd.dispatch")
    return any(len(each.opview.uniform_operands) > _MOST_WORDS for each in dispatches)
