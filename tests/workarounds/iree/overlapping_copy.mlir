// IREE merges the slice and the update into one copy within a buffer. Its parts overwrite each other.
// stock: wrong
// stock: refuses source and target ranges overlap
// delete: def _separate_slice in compiler/backends/iree/shared_buffers.py
// delete: def has_overlapping_copy in compiler/backends/iree/races.py
func.func @main(%x: tensor<4x100000xi32>) -> (tensor<4x100000xi32>, tensor<3x100000xi32>) {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %old = stablehlo.slice %x [0:3, 0:100000] : (tensor<4x100000xi32>) -> tensor<3x100000xi32>
  %y = stablehlo.dynamic_update_slice %x, %old, %one, %zero : (tensor<4x100000xi32>, tensor<3x100000xi32>, tensor<i32>, tensor<i32>) -> tensor<4x100000xi32>
  return %y, %old : tensor<4x100000xi32>, tensor<3x100000xi32>
}
