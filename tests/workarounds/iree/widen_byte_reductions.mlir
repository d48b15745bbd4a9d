// LLVM cannot have threads exchange single bytes.
// stock: crashes
// target: amd/mi300x
// flags: --iree-hal-target-device=hip
// flags: --iree-rocm-target=gfx942
// delete: compiler/backends/iree/passes/devices/byte_reductions.py
func.func @main(%x: tensor<112x512xi8>) -> tensor<112xi8> {
  %least = stablehlo.constant dense<-128> : tensor<i8>
  %y = stablehlo.reduce(%x init: %least) applies stablehlo.maximum across dimensions = [1]
    : (tensor<112x512xi8>, tensor<i8>) -> tensor<112xi8>
  return %y : tensor<112xi8>
}
