// IREE folds the difference into a constant, which cannot have an open size.
// stock: refuses must be statically shaped
// input: [1, 2]
// expect: [0, 0]
func.func @main(%x: tensor<?xi32>) -> tensor<?xi32> {
  %y = stablehlo.subtract %x, %x : tensor<?xi32>
  return %y : tensor<?xi32>
}
