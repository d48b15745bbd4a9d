// IREE refuses an unsigned division of vectors of one element.
// stock: refuses bitwidth emulation
// target: vulkan/generic
// flags: --iree-hal-target-device=vulkan
// delete: compiler/backends/iree/passes/devices/unsigned_division.py
func.func @main(%x: tensor<128xui32>, %y: tensor<128xui32>) -> tensor<128xui32> {
  %z = stablehlo.remainder %x, %y : tensor<128xui32>
  return %z : tensor<128xui32>
}
