// With negative padding at one end and positive at the other, XLA reads past the input's end.
// stock: wrong
// delete: stablehlo.convolution in compiler/passes/crop_windows.py
func.func @main(%x: tensor<8x4x3xf32>, %k: tensor<1x8x3xf32>) -> tensor<3x1x1xf32> {
  %y = stablehlo.convolution(%x, %k) dim_numbers = [f, 0, b]x[o, i, 0]->[b, 0, f],
      window = {pad = [[-2, 1]]} {batch_group_count = 1, feature_group_count = 1}
      : (tensor<8x4x3xf32>, tensor<1x8x3xf32>) -> tensor<3x1x1xf32>
  return %y : tensor<3x1x1xf32>
}
