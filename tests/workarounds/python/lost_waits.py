# A batch of commands that uses an awaited buffer waits for that in place of its allocation.
# stock: refuses no longer waits
# delete: compiler/backends/iree/lost_waits.py
from iree.compiler import ir, passmanager

PROGRAM = """
util.func public @main(%chosen: !stream.resource<transient>, %ready: !stream.timepoint,
    %fresh: !stream.resource<transient>, %allocated: !stream.timepoint) -> !stream.timepoint {
  %0 = arith.constant 0 : index
  %n = arith.constant 4 : index
  %old = stream.timepoint.await %ready => %chosen : !stream.resource<transient>{%n}
  %done = stream.cmd.execute await(%allocated) => with(
      %old as %a: !stream.resource<transient>{%n}, %fresh as %b: !stream.resource<transient>{%n}) {
    stream.cmd.copy %a[%0], %b[%0], %n
      : !stream.resource<transient>{%n} -> !stream.resource<transient>{%n}
  } => !stream.timepoint
  util.return %done : !stream.timepoint
}
"""
with ir.Context():
    module = ir.Module.parse(PROGRAM)
    passmanager.PassManager.parse("builtin.module(canonicalize)").run(module.operation)
    *_, allocated = module.body.operations[0].regions[0].blocks[0].arguments
    if not list(allocated.uses):
        raise RuntimeError("it no longer waits for its allocation")
