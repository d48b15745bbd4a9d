// LLVM cannot have threads exchange single bytes, here for a matrix times a vector.
// stock: crashes
// target: amd/mi300x
// flags: --iree-hal-target-device=hip
// flags: --iree-rocm-target=gfx942
// delete: compiler/backends/iree/passes/devices/byte_reductions.py
func.func @main(%x: tensor<112x512xi8>, %y: tensor<512xi8>) -> tensor<112xi8> {
  %z = stablehlo.dot %x, %y : (tensor<112x512xi8>, tensor<512xi8>) -> tensor<112xi8>
  return %z : tensor<112xi8>
}
