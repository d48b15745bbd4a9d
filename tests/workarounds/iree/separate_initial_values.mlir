// Two results start from one value, and IREE refuses the copies that it makes of it.
// stock: refuses write affecting operations
func.func @main(%x: tensor<11xf32>, %y: tensor<11xf32>) -> (tensor<5xf32>, tensor<5xf32>) {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %r:2 = "stablehlo.reduce_window"(%x, %y, %zero, %zero) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>, %c: tensor<f32>, %d: tensor<f32>):
    %first = stablehlo.maximum %a, %c : tensor<f32>
    %second = stablehlo.maximum %b, %d : tensor<f32>
    stablehlo.return %first, %second : tensor<f32>, tensor<f32>
  }) {window_dimensions = array<i64: 2>, window_strides = array<i64: 2>}
    : (tensor<11xf32>, tensor<11xf32>, tensor<f32>, tensor<f32>) -> (tensor<5xf32>, tensor<5xf32>)
  return %r#0, %r#1 : tensor<5xf32>, tensor<5xf32>
}
