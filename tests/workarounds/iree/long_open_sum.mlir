// One thread adds every term, and lavapipe ends its loops after 65,535 turns.
// stock: wrong
// target: vulkan/generic
// flags: --iree-hal-target-device=vulkan
// delete: compiler/backends/iree/passes/open_sizes/long_loops.py
// input: [[[1]]]
// expect: 90000
func.func @main(%x: tensor<?x300x300xi32>) -> tensor<i32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %y = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0, 1, 2]
      : (tensor<?x300x300xi32>, tensor<i32>) -> tensor<i32>
  return %y : tensor<i32>
}
