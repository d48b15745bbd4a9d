// IREE merges an interior pad into one that crops, and forgets the gaps.
// stock: wrong
func.func @main(%x: tensor<3x2xi32>, %fill: tensor<i32>) -> tensor<6x5xi32> {
  %a = stablehlo.pad %x, %fill, low = [0, 1], high = [0, 1], interior = [1, 0] : (tensor<3x2xi32>, tensor<i32>) -> tensor<5x4xi32>
  %b = stablehlo.pad %a, %fill, low = [-1, 2], high = [2, -1], interior = [0, 0] : (tensor<5x4xi32>, tensor<i32>) -> tensor<6x5xi32>
  return %b : tensor<6x5xi32>
}
