"""The three passes over the weights: upward, downward and update.

Each sums only the rows that a non-zero value selects, and keeps the sum in registers. The number
of registers must be a constant, so the upward pass and the update are compiled for each width.
"""

import numpy as np

from boltztune.engines.constants import FAST_RETENTION
from boltztune.engines.fused.bits.layout import (
    PART,
    PART_REGISTERS,
    STRIP_REGISTERS,
    TILE,
    Rule,
    Work,
)
from boltztune.engines.fused.compiling import Kernel, by_width, kernel
from boltztune.engines.fused.simd import (
    LANES,
    fma,
    load,
    lowest_bit,
    peek,
    peek_word,
    prefetch,
    store,
    transpose,
    zeros,
)


def _build_upward(registers: int) -> Kernel:
    width = registers * LANES

    @kernel
    def upward(
        weights: np.ndarray,
        left: np.ndarray,
        row_masks: np.ndarray,
        inputs: np.ndarray,
        first: int,
        last: int,
    ) -> None:
        """``inputs[first:last] += left[first:last] · weights``.

        Tiles are the outer loop, so the whole batch reads a tile from the first-level cache.
        """
        tiles, rows = row_masks.shape
        for strip in range(len(weights)):
            for tile in range(tiles):
                block = (strip * tiles + tile) * TILE * width
                for row in range(first, last):
                    mask = peek(row_masks, tile * rows + row)
                    if mask == 0:
                        continue
                    values, target = (tile * rows + row) * TILE, (strip * rows + row) * width
                    sums = load(inputs, target, registers)
                    while mask:
                        unit = lowest_bit(mask)
                        mask &= mask - 1
                        line = load(weights, block + unit * width, registers)
                        sums = fma(line, peek(left, values + unit), sums)
                    store(inputs, target, sums)

    return upward


def _build_update(registers: int) -> Kernel:
    width = registers * LANES

    @kernel
    def update(
        weights: np.ndarray,
        velocity: np.ndarray,
        chain_weights: np.ndarray,
        left: np.ndarray,
        right: np.ndarray,
        column_masks: np.ndarray,
        batch: int,
        rate: float,
        decay: float,
        rule: Rule,
    ) -> None:
        """Gradient, decay, momentum and fast weights, in one pass over the weights.

        A row of the gradient never reaches memory. fpcd keeps weights plus fast weights.
        """
        strips, padded, _ = weights.shape
        rows, words = right.shape[1], (2 * batch + 63) // 64
        slow_rate, fast_rate = np.float32(rate / batch), np.float32(rule.fast_rate / batch)
        for strip in range(strips):
            last_row = (strip * rows + 2 * batch) * width  # which counts for nearly every unit
            for unit in range(rule.n_visible):
                column = (unit >> 6) * rows * TILE + (unit & 63)
                at = (strip * padded + unit) * width
                # The loop below ends in a mispredicted branch, which would stall these loads.
                for ahead in range(width, 2 * width, 16):
                    prefetch(weights, at + ahead)
                    prefetch(velocity, at + ahead)
                if rule.fast:  # while the gradient needs no registers
                    fast = load(chain_weights, at, registers) - load(weights, at, registers)
                    store(chain_weights, at, fast * FAST_RETENTION)
                gradient = load(right, last_row, registers) * peek(left, column + 2 * batch * TILE)
                for word in range(words):
                    mask = np.int64(peek(column_masks, 2 * word * padded + unit))
                    mask |= np.int64(peek(column_masks, (2 * word + 1) * padded + unit)) << 32
                    while mask:
                        row = 64 * word + lowest_bit(mask)
                        mask &= mask - 1
                        line = load(right, (strip * rows + row) * width, registers)
                        gradient = fma(line, peek(left, column + row * TILE), gradient)
                # Weights are loaded anew after each store: there is no register to keep them in.
                if rule.fast:
                    fast = fma(gradient, fast_rate, load(chain_weights, at, registers))
                    store(chain_weights, at, fast)
                change = fma(load(velocity, at, registers), rule.momentum, gradient * slow_rate)
                change = fma(load(weights, at, registers), -decay, change)
                store(velocity, at, change)
                new = load(weights, at, registers) + change
                store(weights, at, new)
                if rule.fast:
                    store(chain_weights, at, load(chain_weights, at, registers) + new)

    return update


upward = by_width(_build_upward, STRIP_REGISTERS)
update = by_width(_build_update, STRIP_REGISTERS)


@kernel
def transpose_part(weights: np.ndarray, strip: int, first: int, transposed: np.ndarray) -> None:
    """Turn ``PART`` lines over in the first-level cache, which is cheaper than two layouts."""
    _, padded, width = weights.shape
    block = (strip * padded + first) * width
    for visible in range(0, PART, LANES):
        for hidden in range(0, width, LANES):
            source = block + visible * width + hidden
            transpose(weights, source, width, transposed, hidden * PART + visible, PART)


@kernel
def downward(weights: np.ndarray, work: Work, first: int, batch: int) -> None:
    """Set ``logits`` to each chain's input to the ``PART`` visible units from ``first`` on.

    It sums over the hidden units that are on. Their lists are padded to fours with a line of zeros,
    so that the sums need not wait on each other.
    """
    (strips, chains, room), lines = work.active.shape, work.transposed
    for strip in range(strips):
        transpose_part(weights, strip, first, work.transposed)
        for row in range(batch):
            sums = zeros(PART_REGISTERS)
            if strip:
                sums = load(work.logits, row * PART, PART_REGISTERS)
            entry = (strip * chains + row) * room
            last = entry + peek(work.n_active, strip * chains + row)
            while entry < last:
                four = peek_word(work.active, entry)  # loads are what this loop waits for
                a = load(lines, four & 0xFFFF, PART_REGISTERS)
                a = a + load(lines, four >> 16 & 0xFFFF, PART_REGISTERS)
                a = a + load(lines, four >> 32 & 0xFFFF, PART_REGISTERS)
                sums = sums + (a + load(lines, four >> 48, PART_REGISTERS))
                entry += 4
            store(work.logits, row * PART, sums)


@kernel
def downward_dense(
    weights: np.ndarray, hidden: np.ndarray, work: Work, first: int, batch: int
) -> None:
    """As ``downward``, from real numbers. Two rows share each load of the weights."""
    (strips, rows, width), lines = hidden.shape, work.transposed
    for strip in range(strips):
        transpose_part(weights, strip, first, work.transposed)
        for row in range(0, batch, 2):
            upper = lower = zeros(PART_REGISTERS)
            if strip:
                upper = load(work.logits, row * PART, PART_REGISTERS)
                lower = load(work.logits, (row + 1) * PART, PART_REGISTERS)
            top = (strip * rows + row) * width
            for unit in range(width):
                line = load(lines, unit * PART, PART_REGISTERS)
                upper = fma(line, peek(hidden, top + unit), upper)
                lower = fma(line, peek(hidden, top + width + unit), lower)
            store(work.logits, row * PART, upper)
            store(work.logits, (row + 1) * PART, lower)
