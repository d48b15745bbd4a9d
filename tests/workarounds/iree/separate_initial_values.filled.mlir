// One kernel also fills the buffer that the other starts from, and IREE cannot compile it.
// stock: refuses failed to bufferize
// target: nvidia/nvidia-a100
// flags: --iree-hal-target-device=cuda
// flags: --iree-cuda-target=sm_80
func.func @main(%x: tensor<26xi32>, %y: tensor<75xi32>, %i: tensor<26xi32>, %j: tensor<75xi32>)
    -> (tensor<25xi32>, tensor<25xi32>) {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %none = stablehlo.constant dense<-1> : tensor<i32>
  %first:2 = "stablehlo.reduce_window"(%x, %i, %zero, %none) ({
  ^bb0(%a: tensor<i32>, %at: tensor<i32>, %b: tensor<i32>, %bt: tensor<i32>):
    %stays = stablehlo.compare GE, %a, %b : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %value = stablehlo.select %stays, %a, %b : tensor<i1>, tensor<i32>
    %place = stablehlo.select %stays, %at, %bt : tensor<i1>, tensor<i32>
    stablehlo.return %value, %place : tensor<i32>, tensor<i32>
  }) {window_dimensions = array<i64: 2>}
    : (tensor<26xi32>, tensor<26xi32>, tensor<i32>, tensor<i32>) -> (tensor<25xi32>, tensor<25xi32>)
  %second:2 = "stablehlo.reduce_window"(%y, %j, %zero, %none) ({
  ^bb0(%a: tensor<i32>, %at: tensor<i32>, %b: tensor<i32>, %bt: tensor<i32>):
    %stays = stablehlo.compare GE, %a, %b : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %value = stablehlo.select %stays, %a, %b : tensor<i1>, tensor<i32>
    %place = stablehlo.select %stays, %at, %bt : tensor<i1>, tensor<i32>
    stablehlo.return %value, %place : tensor<i32>, tensor<i32>
  }) {window_dimensions = array<i64: 2>, window_strides = array<i64: 3>}
    : (tensor<75xi32>, tensor<75xi32>, tensor<i32>, tensor<i32>) -> (tensor<25xi32>, tensor<25xi32>)
  return %first#1, %second#1 : tensor<25xi32>, tensor<25xi32>
}
