// One sum's kernel also fills the buffer that the other starts from, and IREE cannot compile it.
// stock: refuses failed to bufferize
// product: fuses less
// target: nvidia/nvidia-a100
// flags: --iree-hal-target-device=cuda
// flags: --iree-cuda-target=sm_80
// delete: separate_lone_initial_values in compiler/backends/iree/passes/less_fusion.py
func.func @main(%x: tensor<7xf32>, %y: tensor<7xf32>) -> (tensor<5xf32>, tensor<5xf32>) {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %first = "stablehlo.reduce_window"(%x, %zero) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %sum = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }) {window_dimensions = array<i64: 3>} : (tensor<7xf32>, tensor<f32>) -> tensor<5xf32>
  %second = "stablehlo.reduce_window"(%y, %zero) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %sum = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %sum : tensor<f32>
  }) {window_dimensions = array<i64: 3>} : (tensor<7xf32>, tensor<f32>) -> tensor<5xf32>
  return %first, %second : tensor<5xf32>, tensor<5xf32>
}
