// One thread adds all the products, and lavapipe ends a loop after 65,535 turns.
// stock: wrong
// target: vulkan/generic
// flags: --iree-hal-target-device=vulkan
// delete: _SHORT_LOOPS in compiler/backends/iree/passes/devices/pipeline.py
func.func @main(%x: tensor<140001xi32>) -> tensor<i32> {
  %y = stablehlo.dot %x, %x : (tensor<140001xi32>, tensor<140001xi32>) -> tensor<i32>
  return %y : tensor<i32>
}
