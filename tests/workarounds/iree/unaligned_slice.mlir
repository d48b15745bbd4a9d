// IREE rounds the offset down to a whole vector, and reads from the start.
// stock: wrong
// target: vulkan/generic
// flags: --iree-hal-target-device=vulkan
// delete: compiler/backends/iree/passes/devices/unaligned_slices.py
// delete: _computes_unaligned in compiler/backends/iree/faulty_fusions.py
func.func @main(%x: tensor<2048xf32>) -> tensor<1024xf32> {
  %part = stablehlo.slice %x [1:1025] : (tensor<2048xf32>) -> tensor<1024xf32>
  %y = stablehlo.add %part, %part : tensor<1024xf32>
  return %y : tensor<1024xf32>
}
