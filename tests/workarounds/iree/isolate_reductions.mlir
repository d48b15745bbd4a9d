// The sum is fused with the subtraction, and most columns come out wrong.
// stock: wrong
// target: vulkan/generic
// flags: --iree-hal-target-device=vulkan
// delete: compiler/backends/iree/passes/devices/lone_reductions.py
func.func @main(%x: tensor<16x90xf32>) -> tensor<16x90xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %sum = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0]
    : (tensor<16x90xf32>, tensor<f32>) -> tensor<90xf32>
  %all = stablehlo.broadcast_in_dim %sum, dims = [1] : (tensor<90xf32>) -> tensor<16x90xf32>
  %y = stablehlo.subtract %x, %all : tensor<16x90xf32>
  return %y : tensor<16x90xf32>
}
