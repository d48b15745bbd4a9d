"""The order of this package's passes. Each may leave work for those after it."""

from tensorkiln.compiler.passes.numerics.batch_norm import expand_batch_norms
from tensorkiln.compiler.passes.numerics.booleans import use_logic_for_booleans
from tensorkiln.compiler.passes.numerics.chlo import expand_chlo
from tensorkiln.compiler.passes.numerics.cholesky import expand_cholesky
from tensorkiln.compiler.passes.numerics.complex_numbers import split_complex
from tensorkiln.compiler.passes.numerics.contractions import type_contractions
from tensorkiln.compiler.passes.numerics.fft import expand_ffts
from tensorkiln.compiler.passes.numerics.float_to_integer import saturate_conversions
from tensorkiln.compiler.passes.numerics.integer_power import expand_integer_powers
from tensorkiln.compiler.passes.numerics.lone_sums import isolate_lone_sums
from tensorkiln.compiler.passes.numerics.long_sums import stage_long_sums
from tensorkiln.compiler.passes.numerics.quantized import expand_quantized
from tensorkiln.compiler.passes.numerics.random_bits import expand_bit_generators
from tensorkiln.compiler.passes.numerics.random_numbers import expand_random_numbers
from tensorkiln.compiler.passes.numerics.real_functions import expand_real_functions
from tensorkiln.compiler.passes.numerics.reductions import widen_reductions
from tensorkiln.compiler.passes.numerics.small_types import carry_small_types
from tensorkiln.compiler.passes.numerics.triangular_solve import expand_triangular_solves
from tensorkiln.compiler.passes.shared import Pass

NUMERIC_PASSES: list[Pass] = [
    expand_quantized,
    expand_chlo,
    carry_small_types,
    expand_bit_generators,
    expand_random_numbers,
    expand_batch_norms,
    expand_ffts,
    expand_cholesky,
    expand_triangular_solves,
    split_complex,
    use_logic_for_booleans,
    widen_reductions,
    type_contractions,
    stage_long_sums,
    isolate_lone_sums,
    saturate_conversions,
    expand_integer_powers,
    expand_real_functions,
]
