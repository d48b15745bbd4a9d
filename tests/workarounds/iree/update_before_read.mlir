// IREE runs two updates together, and moves them ahead of a kernel that reads the old values.
// stock: wrong
// delete: def _needs_all_earlier in compiler/backends/iree/buffer_uses.py
func.func @main(%x: tensor<8xf32>, %y: tensor<8xf32>, %new: tensor<4xf32>) -> (tensor<f32>, tensor<8xf32>) {
  %a = stablehlo.negate %x : tensor<8xf32>
  %b = stablehlo.negate %y : tensor<8xf32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %both = stablehlo.multiply %a, %b : tensor<8xf32>
  %seen = stablehlo.reduce(%both init: %zero) applies stablehlo.add across dimensions = [0] : (tensor<8xf32>, tensor<f32>) -> tensor<f32>
  %at = stablehlo.constant dense<0> : tensor<i32>
  %doubled = stablehlo.add %new, %new : tensor<4xf32>
  %squared = stablehlo.multiply %new, %new : tensor<4xf32>
  %c = stablehlo.dynamic_update_slice %a, %doubled, %at : (tensor<8xf32>, tensor<4xf32>, tensor<i32>) -> tensor<8xf32>
  %d = stablehlo.dynamic_update_slice %b, %squared, %at : (tensor<8xf32>, tensor<4xf32>, tensor<i32>) -> tensor<8xf32>
  %sum = stablehlo.add %c, %d : tensor<8xf32>
  return %seen, %sum : tensor<f32>, tensor<8xf32>
}
