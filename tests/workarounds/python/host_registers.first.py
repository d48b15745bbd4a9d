# A block's argument gets the register of a value that the block's first operation reads.
# stock: refuses overwrites
# delete: def _delay_first_operation in compiler/backends/iree/host_registers.py
from iree.compiler import compile_str
from iree.runtime import load_vm_flatbuffer

PROGRAM = """
func.func @main(%x: i64, %n: i32) -> (i64, i64) {
  %zero = arith.constant 0 : i32
  %skips = arith.cmpi eq, %n, %zero : i32
  cf.cond_br %skips, ^end(%x : i64), ^square
^square:
  %square = arith.muli %x, %x : i64
  cf.br ^end(%square : i64)
^end(%y: i64):
  return %y, %x : i64, i64
}
"""
module = load_vm_flatbuffer(compile_str(PROGRAM, target_backends=["vmvx"]), driver="local-sync")
if module.main(3, 1) != (9, 3):
    raise RuntimeError("it overwrites %x")
