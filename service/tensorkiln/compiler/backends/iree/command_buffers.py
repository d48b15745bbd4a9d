"""Have a Vulkan module record its commands each time that it runs them.

IREE's Vulkan runtime keeps a recording for later use, and knows its buffers by their addresses.
Once a buffer is freed and another has its address, the recording copies from or to the old one.
"""

from iree.compiler import ir

from tensorkiln.compiler.backends.iree.walking import operations_named


def record_each_time(module: ir.OpView) -> None:
    for execution in operations_named(module, "stream.cmd.execute"):
        execution.attributes["once"] = ir.UnitAttr.get(module.context)
