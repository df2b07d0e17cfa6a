"""The sigmoid and the random numbers, on vectors."""

from typing import Any

import numpy as np

from boltztune.engines.fused.compiling import inlined
from boltztune.engines.fused.simd import as_bits, clamp, fma, from_bits, is_less

_LOG2_E = float(np.log2(np.e))
_ROUNDER = 1.5 * 2**23  # adding this leaves the nearest integer in a float's lowest bits
_ONE = 0x3F800000  # the bits of 1.0

# 2**x on [-0.5, 0.5] to a relative 1.1e-7, by interpolation at Chebyshev points.
_C0, _C1, _C2, _C3, _C4, _C5 = map(
    float,
    np.polynomial.Chebyshev.interpolate(np.exp2, 5, domain=[-0.5, 0.5])
    .convert(kind=np.polynomial.Polynomial)
    .coef.astype(np.float32),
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
def mix(key: Any, counter: int) -> Any:
    """Derive a 64-bit key from a key and a counter, with SplitMix64's finaliser."""
    x = np.uint64(key) + np.uint64(counter + 1) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


@inlined
def uniform(row_key: Any, units: Any) -> Any:
    """One draw in (0, 1) for each unit number: a keyed hash, so the vector width cannot matter.

    The multipliers are those of MurmurHash3's finaliser.
    """
    x = units * 0x9E3779B9 + np.uint32(row_key)
    x = (x ^ (x >> 16)) * 0x85EBCA6B
    x = (x ^ (x >> 13) ^ np.uint32(row_key >> np.uint64(32))) * 0xC2B2AE35
    return from_bits((x >> 9) ^ _ONE) - (1.0 - 2.0**-24)


@inlined
def draw_bits(logits: Any, draws: Any) -> Any:
    """``draws < sigmoid(logits)`` as 0.0 or 1.0, without the division."""
    return is_less(fma(draws, odds_against(logits), draws), 1.0)
