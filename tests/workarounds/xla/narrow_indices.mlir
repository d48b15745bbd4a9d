// XLA works out how far the window may start as an i8, and skips one that is in range.
// stock: wrong
// delete: compiler/passes/narrow_indices.py
// input: 0
// input: 0
// input: [5, 7]
// expect: [[5, 7, 0]]
func.func @main(%x: tensor<1x256xi32>, %at: tensor<1xi8>, %new: tensor<1x2x1xi32>) -> tensor<1x3xi32> {
  %y = "stablehlo.scatter"(%x, %at, %new) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %sum = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %sum : tensor<i32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [0, 1],
      scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
    : (tensor<1x256xi32>, tensor<1xi8>, tensor<1x2x1xi32>) -> tensor<1x256xi32>
  %first = stablehlo.slice %y [0:1, 0:3] : (tensor<1x256xi32>) -> tensor<1x3xi32>
  return %first : tensor<1x3xi32>
}
