// IREE gives two updates of a kernel's result the same buffer, if the kernel reads no tensor.
// stock: wrong
// delete: _hide_if_updated in compiler/backends/iree/shared_buffers.py
// input: [7, 9]
// input: 0
// input: 3
func.func @main(%new: tensor<2xf32>, %i: tensor<i32>, %j: tensor<i32>) -> tensor<300000xf32> {
  %places = stablehlo.iota dim = 0 : tensor<300000xf32>
  %a = stablehlo.dynamic_update_slice %places, %new, %i
      : (tensor<300000xf32>, tensor<2xf32>, tensor<i32>) -> tensor<300000xf32>
  %b = stablehlo.dynamic_update_slice %places, %new, %j
      : (tensor<300000xf32>, tensor<2xf32>, tensor<i32>) -> tensor<300000xf32>
  %y = stablehlo.add %a, %b : tensor<300000xf32>
  return %y : tensor<300000xf32>
}
