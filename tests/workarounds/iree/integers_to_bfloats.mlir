// IREE cannot make bf16 from an integer.
// stock: refuses spirv.Bitcast
// target: vulkan/generic
// flags: --iree-hal-target-device=vulkan
// flags: --iree-vulkan-target=rdna3
// delete: compiler/backends/iree/passes/devices/bfloat_conversions.py
func.func @main(%x: tensor<4xi32>) -> tensor<4xbf16> {
  %y = stablehlo.convert %x : (tensor<4xi32>) -> tensor<4xbf16>
  return %y : tensor<4xbf16>
}
