// Each turn updates in place a tensor from outside the loop, so the next starts from its result.
// stock: wrong
// delete: def _repeats_without in compiler/backends/iree/buffer_uses.py
func.func @main(%x: tensor<4xi32>, %new: tensor<1xi32>) -> tensor<4xi32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %four = stablehlo.constant dense<4> : tensor<i32>
  %base = stablehlo.negate %x : tensor<4xi32>
  %end:2 = stablehlo.while(%i = %zero, %sum = %x) : tensor<i32>, tensor<4xi32>
  cond {
    %more = stablehlo.compare LT, %i, %four : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %changed = stablehlo.dynamic_update_slice %base, %new, %i : (tensor<4xi32>, tensor<1xi32>, tensor<i32>) -> tensor<4xi32>
    %next = stablehlo.add %i, %one : tensor<i32>
    %total = stablehlo.add %sum, %changed : tensor<4xi32>
    stablehlo.return %next, %total : tensor<i32>, tensor<4xi32>
  }
  return %end#1 : tensor<4xi32>
}
