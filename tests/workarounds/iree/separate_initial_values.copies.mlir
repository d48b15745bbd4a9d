// Results of two windows start from one tensor, and IREE refuses the copies that it makes of it.
// stock: refuses write affecting operations
func.func @main(%x: tensor<11xf32>, %y: tensor<11xf32>, %v: tensor<6xf32>, %at: tensor<6xi32>)
    -> (tensor<5xf32>, tensor<5xf32>, tensor<5xi32>) {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %none = stablehlo.constant dense<-1> : tensor<i32>
  %sums:2 = "stablehlo.reduce_window"(%x, %y, %zero, %zero) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>, %c: tensor<f32>, %d: tensor<f32>):
    %first = stablehlo.add %a, %c : tensor<f32>
    %second = stablehlo.add %b, %d : tensor<f32>
    stablehlo.return %first, %second : tensor<f32>, tensor<f32>
  }) {window_dimensions = array<i64: 2>, window_strides = array<i64: 2>}
    : (tensor<11xf32>, tensor<11xf32>, tensor<f32>, tensor<f32>) -> (tensor<5xf32>, tensor<5xf32>)
  %best:2 = "stablehlo.reduce_window"(%v, %at, %zero, %none) ({
  ^bb0(%a: tensor<f32>, %i: tensor<i32>, %b: tensor<f32>, %j: tensor<i32>):
    %stays = stablehlo.compare GE, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
    %value = stablehlo.select %stays, %a, %b : tensor<i1>, tensor<f32>
    %place = stablehlo.select %stays, %i, %j : tensor<i1>, tensor<i32>
    stablehlo.return %value, %place : tensor<f32>, tensor<i32>
  }) {window_dimensions = array<i64: 2>}
    : (tensor<6xf32>, tensor<6xi32>, tensor<f32>, tensor<i32>) -> (tensor<5xf32>, tensor<5xi32>)
  return %sums#0, %sums#1, %best#1 : tensor<5xf32>, tensor<5xf32>, tensor<5xi32>
}
