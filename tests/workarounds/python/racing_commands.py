# IREE copies the first part of a concatenation at the same time as a kernel writes it.
# stock: refuses at the same time
# delete: compiler/backends/iree/races.py
import re

from iree.compiler import compile_str

PROGRAM = """
func.func @main(%x: tensor<64xf32>) -> tensor<64xf32> {
  %squares = stablehlo.multiply %x, %x : tensor<64xf32>
  %zeros = stablehlo.constant dense<0.0> : tensor<8xf32>
  %both = stablehlo.concatenate %squares, %zeros, dim = 0
    : (tensor<64xf32>, tensor<8xf32>) -> tensor<72xf32>
  %start = stablehlo.constant dense<0> : tensor<i32>
  %y = stablehlo.dynamic_slice %both, %start, sizes = [64]
    : (tensor<72xf32>, tensor<i32>) -> tensor<64xf32>
  return %y : tensor<64xf32>
}
"""
# Whether the copy wins the race is chance, so this reads the schedule.
schedule = compile_str(PROGRAM, target_backends=["llvm-cpu"], extra_args=["--compile-to=stream"])
wave = re.search(rb"^( +)stream\.cmd\.concurrent \{(.*?)^\1\}", schedule, re.DOTALL | re.MULTILINE)
if wave and b"stream.cmd.dispatch" in wave[2] and b"stream.cmd.copy" in wave[2]:
    raise RuntimeError("it writes and copies at the same time")
