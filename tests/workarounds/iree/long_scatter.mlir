// One thread writes every row, and lavapipe ends a loop after 65,535 turns.
// stock: wrong
// target: vulkan/generic
// flags: --iree-hal-target-device=vulkan
// delete: compiler/backends/iree/passes/devices/long_scatters.py
// input: 0
// input: [0, 1, 2]
// input: 1
func.func @main(%x: tensor<3xi32>, %at: tensor<70000x1xi32>, %new: tensor<70000xi32>) -> tensor<3xi32> {
  %y = "stablehlo.scatter"(%x, %at, %new) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %sum = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %sum : tensor<i32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0],
      scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
    : (tensor<3xi32>, tensor<70000x1xi32>, tensor<70000xi32>) -> tensor<3xi32>
  return %y : tensor<3xi32>
}
