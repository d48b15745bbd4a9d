// One thread sorts many rows, and lavapipe ends its loops after 65,535 turns.
// stock: wrong
// target: vulkan/generic
// flags: --iree-hal-target-device=vulkan
// delete: most_steps in compiler/backends/iree/passes/devices/pipeline.py
func.func @main(%x: tensor<1x1x40000x1x2x2x2xi32>) -> tensor<1x1x40000x1x2x2x2xi32> {
  %y = "stablehlo.sort"(%x) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %less = stablehlo.compare LT, %a, %b : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %less : tensor<i1>
  }) {dimension = 6, is_stable = true}
    : (tensor<1x1x40000x1x2x2x2xi32>) -> tensor<1x1x40000x1x2x2x2xi32>
  return %y : tensor<1x1x40000x1x2x2x2xi32>
}
