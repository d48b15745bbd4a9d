// XLA makes a product of a convolution that fits once, and drops its `window_reversal`.
// stock: wrong
// input: [1, 2]
// input: [10, 100]
// expect: [120]
func.func @main(%x: tensor<2x1x1xf32>, %k: tensor<2x1x1xf32>) -> tensor<1x1x1xf32> {
  %y = stablehlo.convolution(%x, %k) dim_numbers = [0, b, f]x[0, o, i]->[b, 0, f],
      window = {reverse = [true]} {batch_group_count = 1, feature_group_count = 1}
      : (tensor<2x1x1xf32>, tensor<2x1x1xf32>) -> tensor<1x1x1xf32>
  return %y : tensor<1x1x1xf32>
}
