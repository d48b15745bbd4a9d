// IREE merges a pad into an interior one, and does not spread out the first one's edge.
// stock: wrong
func.func @main(%x: tensor<3xi32>) -> tensor<7xi32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %a = stablehlo.pad %x, %zero, low = [1], high = [0], interior = [0] : (tensor<3xi32>, tensor<i32>) -> tensor<4xi32>
  %b = stablehlo.pad %a, %zero, low = [0], high = [0], interior = [1] : (tensor<4xi32>, tensor<i32>) -> tensor<7xi32>
  return %b : tensor<7xi32>
}
