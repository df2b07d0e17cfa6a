"""The passes over the weights: a layer's total input, and the gradient.

Both work on a tile of rows and a strip of columns at a time, which a whole block of chains then
finds in the first-level cache. A strip lives in registers.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from boltztune.engines.fused.chains.layout import TILE, Side
from boltztune.engines.fused.compiling import Kernel, by_width, kernel
from boltztune.engines.fused.simd import LANES, fma, load, lowest_bit, nonzero_mask, peek, store

WIDEST_STRIP = 7  # registers; a tile of this width takes 28 kB


def _build_input(registers: int) -> Kernel:
    @kernel
    def add_up(
        first: int, side: Side, states: np.ndarray, masks: np.ndarray, inputs: np.ndarray, n: int
    ) -> None:
        width, tiles = inputs.shape[1], masks.shape[1]
        for tile in range(tiles):
            corner = tile * TILE * width + first
            for chain in range(n):
                mask, target = peek(masks, chain * tiles + tile), chain * width + first
                if tile == 0:
                    sums = load(side.resting_input, first, registers)
                elif mask:
                    sums = load(inputs, target, registers)
                else:
                    continue
                values = chain * states.shape[1] + tile * TILE
                while mask:
                    unit = lowest_bit(mask)
                    mask &= mask - 1
                    line = load(side.weights, corner + unit * width, registers)
                    sums = fma(line, peek(states, values + unit), sums)
                store(inputs, target, sums)

    return add_up


def _build_gradient(registers: int) -> Kernel:
    @kernel
    def spread(
        first: int, sums: np.ndarray, states: np.ndarray, masks: np.ndarray, means: Any, n: int
    ) -> None:
        width, tiles = means.shape[1], masks.shape[1]
        for tile in range(tiles):
            corner = tile * TILE * width + first
            for chain in range(n):
                mask = peek(masks, chain * tiles + tile)
                line = load(means, chain * width + first, registers)
                values = chain * states.shape[1] + tile * TILE
                while mask:
                    unit = lowest_bit(mask)
                    mask &= mask - 1
                    at = corner + unit * width
                    store(
                        sums, at, fma(line, peek(states, values + unit), load(sums, at, registers))
                    )

    return spread


def _over_all_strips(build: Callable[[int], Kernel]) -> Kernel:
    one_strip = by_width(build, range(1, WIDEST_STRIP + 1))

    @kernel
    def run(matrix: Any, states: np.ndarray, masks: np.ndarray, other: np.ndarray, n: int) -> None:
        registers = other.shape[1] // LANES
        strips = (registers + WIDEST_STRIP - 1) // WIDEST_STRIP
        for strip in range(strips):
            first, last = strip * registers // strips, (strip + 1) * registers // strips
            one_strip(last - first, first * LANES, matrix, states, masks, other, n)

    return run


# (side, the other layer's deviations, their masks, inputs, n): sets n rows of the inputs.
total_input = _over_all_strips(_build_input)
# (sums, visible deviations, their masks, hidden means, n): sums += deviationsᵀ · means.
add_outer_products = _over_all_strips(_build_gradient)


@kernel
def subtract_reference(states: np.ndarray, masks: np.ndarray, side: Side, n: int) -> None:
    """Turn states into deviations, and mark those that are not zero."""
    width = states.shape[1]
    for chain in range(n):
        for tile in range(masks.shape[1]):
            mask = 0
            for unit in range(tile * TILE, min(tile * TILE + TILE, width), LANES):
                at = chain * width + unit
                deviations = load(states, at, 1) - load(side.reference, unit, 1)
                store(states, at, deviations)
                mask |= nonzero_mask(deviations) << (unit & (TILE - 1))
            masks[chain, tile] = mask
