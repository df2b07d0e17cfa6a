"""A matrix product that skips the zeros of its left factor: blank pixels, and dropped units.

Every matrix is padded to whole blocks. What the padding holds never reaches the true cells.
"""

import numpy as np

from boltztune.engines.fused.compiling import entry_point, inlined, kernel
from boltztune.engines.fused.memory import CACHE_LINE
from boltztune.engines.fused.simd import (
    LANES,
    fma,
    load,
    lowest_bit,
    nonzero_mask,
    peek,
    prefetch,
    store,
    transpose,
    zeros,
)

BLOCK = 64  # a word has a bit for each cell of a block's row, and a block fills half the L1 cache
REGISTERS = BLOCK // LANES
SPARSE_BELOW = 0.75  # the share of nonzero cells at which both ways take the same time
_TILE = LANES // 4  # four rows of these take half of the processor's registers
_STRIPS = BLOCK * BLOCK  # where the left factor starts in the scratch space
_LINE = CACHE_LINE // 4


@kernel
def _copy_block(
    source: np.ndarray, transposed: bool, row: int, column: int, target: np.ndarray, start: int
) -> None:
    """Make one block of the source, or of its transpose, contiguous."""
    stride = source.shape[1]
    if transposed:
        for j in range(0, BLOCK, LANES):
            for i in range(0, BLOCK, LANES):
                corner = (column + j) * stride + row + i
                transpose(source, corner, stride, target, start + i * BLOCK + j, BLOCK)
    else:
        for i in range(BLOCK):
            store(target, start + i * BLOCK, load(source, (row + i) * stride + column, REGISTERS))


@kernel
def _cut_into_strips(
    left: np.ndarray,
    transposed: bool,
    n_rows: int,
    n_inner: int,
    strips: np.ndarray,
    masks: np.ndarray,
) -> int:
    """Copy the left factor as strips one block wide. Mark its nonzero cells, and count them."""
    first, count = 0, 0
    for inner in range(0, n_inner, BLOCK):
        is_inside = -1 if n_inner - inner >= BLOCK else (1 << (n_inner - inner)) - 1
        for top in range(0, n_rows, BLOCK):
            _copy_block(left, transposed, top, inner, strips, _STRIPS + first * BLOCK)
            for row in range(first, first + min(BLOCK, n_rows - top)):
                mask = nonzero_mask(load(strips, _STRIPS + row * BLOCK, REGISTERS)) & is_inside
                masks[row] = mask
                while mask:  # compiled to one instruction
                    mask &= mask - 1
                    count += 1
            first += BLOCK
    return count


@inlined
def _sparse_rows(
    result: np.ndarray,
    column: int,
    n_rows: int,
    strips: np.ndarray,
    masks: np.ndarray,
    first: int,
    adds: bool,
) -> None:
    """A strip times the block, by the marked cells. Each product needs a load of its own."""
    stride = result.shape[1]
    for row in range(n_rows):
        place, start = row * stride + column, _STRIPS + (first + row) * BLOCK
        for line in range(0, BLOCK, _LINE):
            prefetch(result, place + 2 * stride + line)
        sums, mask = zeros(REGISTERS), masks[first + row]
        while mask:
            k = lowest_bit(mask)
            sums = fma(load(strips, k * BLOCK, REGISTERS), peek(strips, start + k), sums)
            mask &= mask - 1
        if adds:
            sums = sums + load(result, place, REGISTERS)
        store(result, place, sums)


@inlined
def _dense_rows(
    result: np.ndarray,
    column: int,
    n_rows: int,
    strips: np.ndarray,
    length: int,
    first: int,
    adds: bool,
) -> None:
    """The same sums over all cells, for four rows at a time, which share their loads."""
    stride = result.shape[1]
    for row in range(0, n_rows, 4):
        start = _STRIPS + (first + row) * BLOCK
        for part in range(0, BLOCK, _TILE * LANES):
            place = row * stride + column + part
            for below in range(4):
                for line in range(0, _TILE * LANES, _LINE):
                    prefetch(result, place + below * stride + line)
            a = b = c = d = zeros(_TILE)
            for k in range(length):
                right = load(strips, k * BLOCK + part, _TILE)
                a = fma(right, peek(strips, start + k), a)
                b = fma(right, peek(strips, start + BLOCK + k), b)
                c = fma(right, peek(strips, start + 2 * BLOCK + k), c)
                d = fma(right, peek(strips, start + 3 * BLOCK + k), d)
            if adds:
                a = a + load(result, place, _TILE)
                b = b + load(result, place + stride, _TILE)
                c = c + load(result, place + 2 * stride, _TILE)
                d = d + load(result, place + 3 * stride, _TILE)
            store(result, place, a)
            store(result, place + stride, b)
            store(result, place + 2 * stride, c)
            store(result, place + 3 * stride, d)


@entry_point
def multiply(
    result: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    shape: tuple[int, int, int],
    transposed: tuple[bool, bool],
    adds: bool,
    strips: np.ndarray,
    masks: np.ndarray,
) -> None:
    """Write or add ``left @ right``, whose ``shape`` is rows, inner length and columns.

    ``strips`` is scratch space for one block of ``right``, which stays in the L1 cache while it
    is used, and then for all of ``left``. ``masks`` has a word for each row of each strip.
    """
    n_rows, n_inner, n_columns = shape
    height = (n_rows + BLOCK - 1) // BLOCK * BLOCK
    count = _cut_into_strips(left, transposed[0], n_rows, n_inner, strips, masks)
    for column in range(0, n_columns, BLOCK):
        for inner in range(0, n_inner, BLOCK):
            _copy_block(right, transposed[1], inner, column, strips, 0)
            first, goes_on = inner // BLOCK * height, adds or inner > 0
            if count < SPARSE_BELOW * n_rows * n_inner:
                _sparse_rows(result, column, n_rows, strips, masks, first, goes_on)
            else:
                length = min(BLOCK, n_inner - inner)
                _dense_rows(result, column, n_rows, strips, length, first, goes_on)
