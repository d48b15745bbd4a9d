// The stride leaves the last row unread, and IREE pads the input by -1.
// stock: refuses padding must be non-negative
// target: nvidia/nvidia-a100
// flags: --iree-hal-target-device=cuda
// flags: --iree-cuda-target=sm_80
// delete: trim_convolutions in compiler/backends/iree/passes/devices/pipeline.py
func.func @main(%x: tensor<3x8x5x2xf16>, %k: tensor<3x1x2x8xf16>) -> tensor<3x3x5x8xf32> {
  %y = stablehlo.convolution(%x, %k) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f],
      window = {stride = [2, 1]} {batch_group_count = 1, feature_group_count = 1}
      : (tensor<3x8x5x2xf16>, tensor<3x1x2x8xf16>) -> tensor<3x3x5x8xf32>
  return %y : tensor<3x3x5x8xf32>
}
