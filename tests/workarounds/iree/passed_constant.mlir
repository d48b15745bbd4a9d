// IREE finds no one lifetime for an input and the constant that takes its place in a loop's state.
// stock: refuses should match successor input type
// input: [1, 2, 3]
// input: 2
// delete: compiler/backends/iree/passes/passed_constants.py
func.func @main(%x: tensor<3xi32>, %turns: tensor<i32>) -> (tensor<3xi32>, tensor<3xi32>) {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %table = stablehlo.constant dense<[4, 5, 6]> : tensor<3xi32>
  %end:3 = stablehlo.while(%i = %zero, %a = %x, %b = %x) : tensor<i32>, tensor<3xi32>, tensor<3xi32>
  cond {
    %more = stablehlo.compare LT, %i, %turns : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %next = stablehlo.add %i, %one : tensor<i32>
    %sum = stablehlo.add %a, %b : tensor<3xi32>
    stablehlo.return %next, %table, %sum : tensor<i32>, tensor<3xi32>, tensor<3xi32>
  }
  return %end#1, %end#2 : tensor<3xi32>, tensor<3xi32>
}
