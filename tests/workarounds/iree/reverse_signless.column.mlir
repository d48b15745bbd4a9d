// IREE fuses a reversal with the slice of a column, and then cannot compile it.
// stock: refuses LLVM Translation failed
func.func @main(%x: tensor<2x8x8x5xi8>) -> tensor<2x8x8x1xi8> {
  %column = stablehlo.slice %x [0:2, 0:8, 0:8, 4:5] : (tensor<2x8x8x5xi8>) -> tensor<2x8x8x1xi8>
  %y = stablehlo.reverse %column, dims = [2] : tensor<2x8x8x1xi8>
  return %y : tensor<2x8x8x1xi8>
}
