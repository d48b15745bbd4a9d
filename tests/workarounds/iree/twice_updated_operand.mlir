// Two results that start from one tensor are written to one buffer.
// stock: wrong
// delete: _separate_operands in compiler/backends/iree/shared_buffers.py
// input: [1, 2]
// input: [30, 40]
// input: 0
func.func @main(%x: tensor<2xf32>, %y: tensor<2xf32>, %start: tensor<f32>) -> tensor<1xf32> {
  %sums:2 = "stablehlo.reduce_window"(%x, %y, %start, %start) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>, %c: tensor<f32>, %d: tensor<f32>):
    %first = stablehlo.add %a, %c : tensor<f32>
    %second = stablehlo.add %b, %d : tensor<f32>
    stablehlo.return %first, %second : tensor<f32>, tensor<f32>
  }) {window_dimensions = array<i64: 2>}
    : (tensor<2xf32>, tensor<2xf32>, tensor<f32>, tensor<f32>) -> (tensor<1xf32>, tensor<1xf32>)
  %both = stablehlo.optimization_barrier %sums#0 : tensor<1xf32>
  %z = stablehlo.subtract %both, %sums#1 : tensor<1xf32>
  return %z : tensor<1xf32>
}
