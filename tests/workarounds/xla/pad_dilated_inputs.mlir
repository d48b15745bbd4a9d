// XLA takes the dilated axis for groups, swaps the input with the kernel, and aborts.
// stock: crashes
func.func @main(%x: tensor<12x1x3x8xf32>, %k: tensor<8x2x2x3xf32>) -> tensor<4x3x12x1xf32> {
  %y = stablehlo.convolution(%x, %k) dim_numbers = [b, 0, 1, f]x[i, 1, 0, o]->[1, f, b, 0],
      window = {pad = [[1, 0], [0, 0]], lhs_dilate = [1, 2]} {batch_group_count = 1, feature_group_count = 1}
      : (tensor<12x1x3x8xf32>, tensor<8x2x2x3xf32>) -> tensor<4x3x12x1xf32>
  return %y : tensor<4x3x12x1xf32>
}
