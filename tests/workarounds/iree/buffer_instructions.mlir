// LLVM recurses without end as it lowers this kernel's buffer instructions.
// stock: crashes
// target: amd/mi300x
// flags: --iree-hal-target-device=hip
// flags: --iree-rocm-target=gfx942
// delete: _NO_BUFFER_INSTRUCTIONS in compiler/backends/iree/recipes.py
func.func @main(%x: tensor<108x6x3xf32>, %y: tensor<108x3x6xf32>) -> tensor<108x6x6xf32> {
  %z = stablehlo.dot_general %x, %y, batching_dims = [0] x [0], contracting_dims = [2] x [1]
    : (tensor<108x6x3xf32>, tensor<108x3x6xf32>) -> tensor<108x6x6xf32>
  return %z : tensor<108x6x6xf32>
}
