// IREE's stable sort takes quadratic time.
// stock: slower 3
// stock: hangs
func.func @main(%x: tensor<400000xf32>) -> tensor<400000xf32> {
  %y = "stablehlo.sort"(%x) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %less = stablehlo.compare LT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %less : tensor<i1>
  }) {dimension = 0, is_stable = true} : (tensor<400000xf32>) -> tensor<400000xf32>
  return %y : tensor<400000xf32>
}
