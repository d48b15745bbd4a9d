// IREE takes a negative 8-bit start for an unsigned one.
// stock: wrong
// delete: compiler/passes/narrow_indices.py
// input: [1, 2, 3]
// input: -2
// expect: 1
func.func @main(%x: tensor<3xf32>, %at: tensor<i8>) -> tensor<1xf32> {
  %y = stablehlo.dynamic_slice %x, %at, sizes = [1] : (tensor<3xf32>, tensor<i8>) -> tensor<1xf32>
  return %y : tensor<1xf32>
}
