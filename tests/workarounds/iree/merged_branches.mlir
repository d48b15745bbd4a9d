// IREE merges the branches that read the last two parts, and the last part comes out as zeros.
// stock: wrong
// target: vulkan/generic
// flags: --iree-hal-target-device=vulkan
// delete: merges_branches in compiler/backends/iree/faulty_fusions.py
// input: [[1, 2]]
// input: [[3, 4], [5, 6]]
// input: [[7, 8], [9, 10]]
// expect: [[1, 2], [3, 4], [5, 6], [7, 8], [9, 10]]
func.func @main(%a: tensor<1x?xi32>, %b: tensor<2x?xi32>, %c: tensor<2x?xi32>) -> tensor<5x?xi32> {
  %y = stablehlo.concatenate %a, %b, %c, dim = 0
      : (tensor<1x?xi32>, tensor<2x?xi32>, tensor<2x?xi32>) -> tensor<5x?xi32>
  return %y : tensor<5x?xi32>
}
