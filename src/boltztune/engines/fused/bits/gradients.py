"""From the states of the units to the factors of the gradient; see ``layout.Work``."""

from typing import Any

import numpy as np

from boltztune.engines.constants import FAST_RETENTION, OFFSET_RATE
from boltztune.engines.fused.bits.layout import TILE, TILE_REGISTERS, Rule, Work
from boltztune.engines.fused.compiling import inlined, kernel
from boltztune.engines.fused.simd import (
    LANES,
    as_bits,
    fma,
    load,
    mark_nonzero,
    peek,
    store,
    total,
    zeros,
)


@kernel
def finish_right(work: Work, rule: Rule, batch: int, relative: bool) -> None:
    """Give ``right`` its signs, offsets and last row, and sum the hidden biases' gradient."""
    strips, rows, width = work.right.shape
    for strip in range(strips):
        for unit in range(0, width, LANES):
            top, position = strip * rows * width + unit, strip * width + unit
            data_sum, difference = zeros(1), zeros(1)
            for at in range(top, top + batch * width, width):
                data, model = load(work.right, at, 1), load(work.right, at + batch * width, 1)
                data_sum, difference = data_sum + data, difference + (data - model)
            offset = load(work.hidden_offset, position, 1)
            if rule.centering:
                offset = fma(data_sum * (1 / batch) - offset, OFFSET_RATE, offset)
                store(work.hidden_offset, position, offset)
            for at in range(top, top + batch * width, width):
                model = load(work.right, at + batch * width, 1)
                store(work.right, at, load(work.right, at, 1) - (model if relative else offset))
                store(work.right, at + batch * width, offset - model)
            store(work.hidden_gradient, position, difference)
            store(work.right, top + 2 * batch * width, difference)


@kernel
def finish_left(work: Work, tile: int, batch: int, relative: bool) -> None:
    """Give a tile of ``left`` its last row and column masks, and sum its biases' gradient."""
    tiles, rows, _ = work.left.shape
    top, position = tile * rows * TILE, tile * TILE
    difference = zeros(TILE_REGISTERS)
    for at in range(top, top + batch * TILE, TILE):
        difference = difference - load(work.left, at + batch * TILE, TILE_REGISTERS)
        if not relative:
            difference = difference + load(work.left, at, TILE_REGISTERS)
    store(work.visible_gradient, position, difference)
    reference = load(work.reference, position, TILE_REGISTERS)
    offset = load(work.visible_offset, position, TILE_REGISTERS)
    store(work.left, top + 2 * batch * TILE, reference - offset)
    for word in range(len(work.column_masks)):
        marks = as_bits(zeros(TILE_REGISTERS))
        for row in range(32 * word, min(32 * word + 32, 2 * batch)):
            values = load(work.left, top + row * TILE, TILE_REGISTERS)
            marks = mark_nonzero(marks, values, 1 << (row & 31))
        store(work.column_masks, word * tiles * TILE + position, marks)


@kernel
def add_offset_products(
    side: np.ndarray, block: int, offset: np.ndarray, lane_sums: np.ndarray, n_rows: int
) -> None:
    """Add one block's share of ``side · offset`` to ``lane_sums``."""
    _, rows, width = side.shape
    for row in range(n_rows):
        top, sums = (block * rows + row) * width, load(lane_sums, row * LANES, 1)
        if width == TILE:  # a loop of known length is unrolled
            sums = sums + _products(side, top, offset, block * TILE, TILE)
        else:
            sums = sums + _products(side, top, offset, block * width, width)
        store(lane_sums, row * LANES, sums)


@kernel
def close_offset_products(work: Work, n_rows: int, factor: float) -> None:
    """Move ``lane_sums`` into ``row_sums``, times ``-factor``."""
    for row in range(n_rows):
        work.row_sums[row] = -factor * total(load(work.lane_sums, row * LANES, 1))
        store(work.lane_sums, row * LANES, zeros(1))


@kernel
def centre_bias(
    gradient: np.ndarray, side: np.ndarray, block: int, row_sums: np.ndarray, n_rows: int
) -> None:
    """Add ``sideᵀ · row_sums`` to one block of a bias's gradient."""
    _, rows, width = side.shape
    whole_tiles = width // TILE * TILE  # in these, several sums are under way at once
    for unit in range(0, whole_tiles, TILE):
        wide = load(gradient, block * width + unit, TILE_REGISTERS)
        for row in range(n_rows):
            line = load(side, (block * rows + row) * width + unit, TILE_REGISTERS)
            wide = fma(line, peek(row_sums, row), wide)
        store(gradient, block * width + unit, wide)
    for unit in range(whole_tiles, width, LANES):
        sums = load(gradient, block * width + unit, 1)
        for row in range(n_rows):
            values = load(side, (block * rows + row) * width + unit, 1)
            sums = fma(values, peek(row_sums, row), sums)
        store(gradient, block * width + unit, sums)


@inlined
def _products(a: np.ndarray, from_a: int, b: np.ndarray, from_b: int, length: int) -> Any:
    sums = zeros(1)
    for unit in range(0, length, LANES):
        sums = fma(load(a, from_a + unit, 1), load(b, from_b + unit, 1), sums)
    return sums


@kernel
def update_bias(
    bias: np.ndarray,
    velocity: np.ndarray,
    chain_bias: np.ndarray,
    gradient: np.ndarray,
    batch: int,
    rate: float,
    rule: Rule,
) -> None:
    for at in range(0, len(bias), LANES):
        mean, old = load(gradient, at, 1) * (1 / batch), load(bias, at, 1)
        change = fma(load(velocity, at, 1), rule.momentum, mean * rate)
        store(velocity, at, change)
        store(bias, at, old + change)
        if rule.fast:
            fast = (load(chain_bias, at, 1) - old) * FAST_RETENTION
            store(chain_bias, at, fma(mean, rule.fast_rate, fast) + (old + change))
