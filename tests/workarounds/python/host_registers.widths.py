# A branch moves a number of 32 bits onto half of one of 64, before it has moved that.
# stock: refuses overwrites
# delete: def _widen in compiler/backends/iree/host_registers.py
from iree.compiler import compile_str
from iree.runtime import load_vm_flatbuffer

PROGRAM = """
func.func @main(%a: i64, %b: i64, %unused: i32, %x: f32, %kept: i32, %also_unused: i32, %n: i32)
    -> (f32, i64, i32, i64) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  cf.br ^test(%zero, %a, %x : i32, i64, f32)
^test(%i: i32, %wide: i64, %narrow: f32):
  %more = arith.cmpi slt, %i, %n : i32
  cf.cond_br %more, ^turn, ^end
^turn:
  %next = arith.addi %i, %one : i32
  cf.br ^test(%next, %b, %narrow : i32, i64, f32)
^end:
  %sum = arith.addf %x, %narrow : f32
  return %sum, %wide, %kept, %wide : f32, i64, i32, i64
}
"""
module = load_vm_flatbuffer(compile_str(PROGRAM, target_backends=["vmvx"]), driver="local-sync")
if module.main(3, 10, 0, 1.0, 7, 0, 0) != (2.0, 3, 7, 3):
    raise RuntimeError("it overwrites %a")
