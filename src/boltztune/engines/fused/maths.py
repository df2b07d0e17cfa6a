"""The sigmoid, the logarithm, the random numbers and Adam, on vectors."""

import math
from typing import Any

import numpy as np
from scipy import special

from boltztune.engines.constants import ADAM_SECOND_DECAY
from boltztune.engines.fused.compiling import inlined
from boltztune.engines.fused.simd import as_bits, clamp, fma, from_bits, is_less, maximum
from boltztune.machine.direct import FAR, NARROW, mills_ratio

_LOG2_E = 1 / math.log(2)
_ROUNDER = 1.5 * 2**23  # adding this leaves the nearest integer in a float's lowest bits
ONE = 0x3F800000  # the bits of 1.0
_ROOT_HALF, TWO_TO_THE_23 = 0x3F3504F3, 0x4B000000  # likewise
HUGE = 3e38
_S3, _S5, _S7, _S9, _S11 = ((-1) ** k / math.factorial(2 * k + 1) for k in range(1, 6))


def _polynomial(function: Any, degree: int, domain: list[float]) -> list[float]:
    """Interpolate at Chebyshev points, and return the coefficients from the constant up."""
    series = np.polynomial.Chebyshev.interpolate(function, degree, domain=domain)
    return series.convert(kind=np.polynomial.Polynomial).coef.astype(np.float32).tolist()


_C0, _C1, _C2, _C3, _C4, _C5 = _polynomial(np.exp2, 5, [-0.5, 0.5])  # to a relative 1.1e-7
_L0, _L1, _L2, _L3, _L4, _L5, _L6 = _polynomial(lambda t: np.log1p(t) / t, 6, [0, 1])
_M0, _M1, _M2, _M3, _M4, _M5, _M6, _M7, _M8, _M9 = _polynomial(
    lambda x: mills_ratio(6 / (x + 1) - 3) / (x + 1), 9, [-1, 1]
)
_FAR_BELOW = -12.0
# By how much the quantile of a tail of exp(−r² / 2) falls short of r, in terms of 1 / r.
_Q0, _Q1, _Q2, _Q3, _Q4, _Q5, _Q6 = _polynomial(
    lambda x: 1 / x + special.ndtri_exp(-0.5 / x**2), 6, [0.07, 0.85]
)


@inlined
def odds_against(logits: Any) -> Any:
    """``exp(-logits)``, as a polynomial times a power of two."""
    exponent = clamp(logits * -_LOG2_E, -120.0, 120.0)
    rounded = exponent + _ROUNDER
    x = exponent - (rounded - _ROUNDER)
    power = fma(fma(fma(fma(fma(x, _C5, _C4), x, _C3), x, _C2), x, _C1), x, _C0)
    return from_bits(as_bits(power) + (as_bits(rounded) << 23))


@inlined
def sigmoid(logits: Any) -> Any:
    return 1.0 / (odds_against(logits) + 1.0)


@inlined
def log(x: Any) -> Any:
    """The natural logarithm, to about 1e-6. Zero, NaN and infinity count as the nearest extreme."""
    bits = as_bits(clamp(x, 2e-38, HUGE))
    exponent = from_bits((bits >> 23) ^ TWO_TO_THE_23) - (2.0**23 + 127)
    t = from_bits(((bits << 9) >> 9) ^ ONE) - 1.0
    rest = fma(fma(fma(fma(fma(fma(t, _L6, _L5), t, _L4), t, _L3), t, _L2), t, _L1), t, _L0)
    return fma(exponent, 1 / _LOG2_E, rest * t)


@inlined
def fine_log(x: Any) -> Any:
    """The logarithm, to full relative precision near 1, where annealing sums thousands of them.

    It splits off the power of two that leaves √½ to √2, and sums the series of artanh.
    """
    biased = (as_bits(x) + (ONE - _ROOT_HALF)) >> 23
    rest = from_bits(as_bits(x) + ONE - (biased << 23))
    ratio = (rest - 1.0) / (rest + 1.0)
    square = ratio * ratio
    series = fma(fma(fma(fma(square, 2 / 9, 2 / 7), square, 2 / 5), square, 2 / 3), square, 2.0)
    return fma(from_bits(biased ^ TWO_TO_THE_23) - (2.0**23 + 127), 1 / _LOG2_E, series * ratio)


@inlined
def softplus_parts(x: Any) -> Any:
    """Return a and f with ``softplus(x) = a + log(f)``. As 1 ≤ f ≤ 2, many f share one log."""
    positive = clamp(x, 0.0, HUGE)
    return positive, odds_against(positive + positive - x) + 1.0


@inlined
def _mills_ratio(t: Any) -> Any:
    shrunk = 6.0 / (t + 3.0)
    x = shrunk - 1.0
    upper = fma(fma(fma(fma(x, _M9, _M8), x, _M7), x, _M6), x, _M5)
    return shrunk * fma(fma(fma(fma(fma(upper, x, _M4), x, _M3), x, _M2), x, _M1), x, _M0)


@inlined
def _choose(mask: Any, if_one: Any, if_zero: Any) -> Any:
    return fma(mask, if_one, (1.0 - mask) * if_zero)


@inlined
def truncated_normal(lows: Any, highs: Any) -> Any:
    """The twin of ``machine.direct.truncated_normal``."""
    signs = fma(is_less(0.0, lows + highs), 2.0, -1.0)
    near, far = maximum(lows, highs * -1.0), maximum(highs, lows * -1.0)
    widths, peaks = far - near, maximum(near, 0.0)
    far = maximum(far, near + NARROW)
    at_near = odds_against((near - peaks) * (near + peaks) * 0.5)
    at_far = odds_against((far - peaks) * (far + peaks) * 0.5)
    beyond = at_near * _mills_ratio(maximum(near, near * -1.0))
    beyond = _choose(is_less(near, 0.0), math.sqrt(2 * math.pi) - beyond, beyond)
    masses = maximum(beyond - at_far * _mills_ratio(far), 1e-20)
    shares = 1.0 / masses
    means = clamp((at_near - at_far) * shares, near, far)
    variances = clamp((near * at_near - far * at_far) * shares + 1.0 - means * means, 0.0, 1.0)
    is_narrow, middles = is_less(widths, NARROW), fma(widths, 0.5, near)
    peaks = _choose(is_narrow, middles, peaks)
    return (
        fma(peaks * peaks, -0.5, log(_choose(is_narrow, widths, masses))),
        signs * _choose(is_narrow, middles, means),
        _choose(is_narrow, widths * widths * (1 / 12), variances),
    )


@inlined
def rectified_mean(inputs: Any) -> Any:
    """The twin of ``Rectified.mean``."""
    near = maximum(inputs, _FAR_BELOW)
    return (near + truncated_normal(near * -1.0, near * 0.0 + FAR)[1]) * _shrinkage(inputs)


@inlined
def draw_rectified(inputs: Any, draws: Any) -> Any:
    """The twin of ``Rectified.draw``: x less the normal quantile of ``draws · Φ(x)``."""
    near = maximum(inputs, _FAR_BELOW)
    log_mass = truncated_normal(near * -1.0, near * 0.0 + FAR)[0] - math.log(2 * math.pi) / 2
    log_below = log(draws) + log_mass
    is_lower = is_less(log_below, -math.log(2))
    log_above = log(maximum(1.0 - odds_against(log_below * -1.0), 2.0**-24))
    radius = math.sqrt(_choose(is_lower, log_below, log_above) * -2.0)
    x = 1.0 / radius
    depth = radius - fma(
        fma(fma(fma(fma(fma(x, _Q6, _Q5), x, _Q4), x, _Q3), x, _Q2), x, _Q1), x, _Q0
    )
    return maximum(fma(depth, fma(is_lower, 2.0, -1.0), near), 0.0) * _shrinkage(inputs)


@inlined
def _shrinkage(inputs: Any) -> Any:
    """Far below 0, a rectified unit is exponential, with a mean of about 1 / −x."""
    return -_FAR_BELOW / maximum(inputs * -1.0, -_FAR_BELOW)


@inlined
def mix(key: Any, counter: int) -> Any:
    """Derive a 64-bit key from a key and a counter, with SplitMix64's finaliser."""
    x = np.uint64(key) + np.uint64(counter + 1) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


@inlined
def random(key: Any, counter: int) -> float:
    """One scalar draw in (0, 1)."""
    return ((mix(key, counter) >> np.uint64(12)) + 0.5) * 2.0**-52


@inlined
def uniform(row_key: Any, units: Any) -> Any:
    """One draw in (0, 1) for each unit number: a keyed hash, so the vector width cannot matter.

    The multipliers are those of MurmurHash3's finaliser.
    """
    x = units * 0x9E3779B9 + np.uint32(row_key)
    x = (x ^ (x >> 16)) * 0x85EBCA6B
    x = (x ^ (x >> 13) ^ np.uint32(row_key >> np.uint64(32))) * 0xC2B2AE35
    return from_bits((x >> 9) ^ ONE) - (1.0 - 2.0**-24)


@inlined
def normal(first: Any, second: Any) -> Any:
    """Box and Muller's draw from two uniform ones."""
    radius = odds_against(fine_log(fine_log(first) * -2.0) * -0.5)
    angle = (second - 0.5) * math.pi
    square = angle * angle
    series = fma(fma(fma(fma(square, _S11, _S9), square, _S7), square, _S5), square, _S3)
    return radius * fma(series * square, angle, angle)


@inlined
def draw_bits(logits: Any, draws: Any) -> Any:
    """``draws < sigmoid(logits)`` as 0.0 or 1.0, without the division."""
    return is_less(fma(draws, odds_against(logits), draws), 1.0)


@inlined
def adam(first: Any, second: Any, gradient: Any, momentum: float, epsilon: float) -> Any:
    """Return the new moments, and what the first is divided by. Scalars do as well as vectors."""
    first = first * np.float32(momentum) + gradient
    second = second * np.float32(ADAM_SECOND_DECAY) + gradient * gradient
    return first, second, math.sqrt(second) + np.float32(epsilon)
