"""The program that proves a config: a tag is stored only once this has compiled for it."""

TRIAL_PROGRAM = b"""
func.func @main(%a: tensor<4x8xf32>, %b: tensor<8x4xf32>) -> tensor<4x4xf32> {
  %0 = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0]
      : (tensor<4x8xf32>, tensor<8x4xf32>) -> tensor<4x4xf32>
  %1 = stablehlo.tanh %0 : tensor<4x4xf32>
  return %1 : tensor<4x4xf32>
}
"""
# Not a name that a token's project can have, so no caller ever sees a trial.
TRIAL_PROJECT = "(trial)"
