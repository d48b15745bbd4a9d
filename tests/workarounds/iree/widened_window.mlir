// Threads read widened values that other threads have yet to write.
// stock: wrong
// target: vulkan/generic
// flags: --iree-hal-target-device=vulkan
// delete: _reads_across_threads in compiler/backends/iree/faulty_fusions.py
// delete: hide_inputs in compiler/backends/iree/passes/devices/lone_reductions.py
func.func @main(%x: tensor<16x17xi8>) -> tensor<15x17xi32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %wide = stablehlo.convert %x : (tensor<16x17xi8>) -> tensor<16x17xi32>
  %y = "stablehlo.reduce_window"(%wide, %zero) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %sum = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %sum : tensor<i32>
  }) {window_dimensions = array<i64: 2, 1>} : (tensor<16x17xi32>, tensor<i32>) -> tensor<15x17xi32>
  return %y : tensor<15x17xi32>
}
