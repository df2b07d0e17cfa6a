"""The logarithm, softplus and normal draws, on vectors."""

import math
from typing import Any

from boltztune.engines.fused.compiling import inlined
from boltztune.engines.fused.maths import odds_against
from boltztune.engines.fused.simd import as_bits, clamp, fma, from_bits

HUGE = 3e38
_ROOT_HALF, _ONE, _TWO_TO_23 = 0x3F3504F3, 0x3F800000, 0x4B000000  # as the bits of floats
_LOG_2 = math.log(2)
_S3, _S5, _S7, _S9, _S11 = ((-1) ** k / math.factorial(2 * k + 1) for k in range(1, 6))


@inlined
def fine_log(x: Any) -> Any:
    """The logarithm, to full relative precision near 1, where annealing sums thousands of them.

    It splits off the power of two that leaves √½ to √2, and sums the series of artanh.
    """
    biased = (as_bits(x) + (_ONE - _ROOT_HALF)) >> 23
    rest = from_bits(as_bits(x) + _ONE - (biased << 23))
    ratio = (rest - 1.0) / (rest + 1.0)
    square = ratio * ratio
    series = fma(fma(fma(fma(square, 2 / 9, 2 / 7), square, 2 / 5), square, 2 / 3), square, 2.0)
    return fma(from_bits(biased ^ _TWO_TO_23) - (2.0**23 + 127), _LOG_2, series * ratio)


@inlined
def softplus_parts(x: Any) -> Any:
    """Return a and f with ``softplus(x) = a + log(f)``. As 1 ≤ f ≤ 2, many f share one log."""
    positive = clamp(x, 0.0, HUGE)
    return positive, odds_against(positive + positive - x) + 1.0


@inlined
def normal(first: Any, second: Any) -> Any:
    """Box and Muller's draw from two uniform ones."""
    radius = odds_against(fine_log(fine_log(first) * -2.0) * -0.5)
    angle = (second - 0.5) * math.pi
    square = angle * angle
    series = fma(fma(fma(fma(square, _S11, _S9), square, _S7), square, _S5), square, _S3)
    return radius * fma(series * square, angle, angle)
