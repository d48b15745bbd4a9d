// IREE's Vulkan runtime stops where a kernel is given an empty tensor.
// stock: refuses empty buffer range
// target: vulkan/generic
// flags: --iree-hal-target-device=vulkan
// delete: compiler/backends/iree/empty_buffers.py
// input: []
// input: [1, 2]
// expect: [1, 2]
func.func @main(%none: tensor<?xi32>, %x: tensor<?xi32>) -> tensor<?xi32> {
  %less = stablehlo.negate %none : tensor<?xi32>
  %y = stablehlo.concatenate %less, %x, dim = 0 : (tensor<?xi32>, tensor<?xi32>) -> tensor<?xi32>
  return %y : tensor<?xi32>
}
