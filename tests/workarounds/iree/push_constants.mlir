// IREE gives a kernel more sizes than Vulkan can pass, and the module does not load.
// stock: refuses exceeds device limit 128
// product: fuses less
// target: vulkan/generic
// flags: --iree-hal-target-device=vulkan
// delete: compiler/backends/iree/push_constants.py
// input: [[[[[[1]]]]]]
// input: [[[[[[2]]]]]]
// input: [[[[[[3]]]]]]
// expect: [[[[[[7]]]]]]
!open = tensor<?x?x?x?x?x?xi32>
func.func @main(%a: !open, %b: !open, %c: !open) -> !open {
  %turned = stablehlo.transpose %b, dims = [5, 4, 3, 2, 1, 0] : (!open) -> !open
  %product = stablehlo.multiply %turned, %c : !open
  %y = stablehlo.add %a, %product : !open
  return %y : !open
}
