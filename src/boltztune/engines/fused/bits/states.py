"""The states of the units: reading a batch, activating and sampling."""

from typing import Any

import numpy as np

from boltztune.engines.fused.bits.layout import (
    AT_ONCE,
    BERNOULLI,
    PART,
    PART_REGISTERS,
    RECTIFIED,
    TILE,
    TILE_REGISTERS,
    Group,
    Rule,
    Work,
)
from boltztune.engines.fused.bits.products import downward, downward_dense, upward
from boltztune.engines.fused.compiling import inlined, kernel
from boltztune.engines.fused.maths import (
    draw_bits,
    draw_rectified,
    mix,
    normal,
    rectified_mean,
    sigmoid,
    uniform,
)
from boltztune.engines.fused.memory import CACHE_LINE
from boltztune.engines.fused.simd import (
    LANES,
    fma,
    is_less,
    lane_numbers,
    load,
    nonzero_mask,
    peek,
    poke,
    poke_word,
    prefetch,
    store,
    zeros,
)

# For each state of four units: the offsets of those that are on, 16 bits each, and their number.
_ON = [[unit for unit in range(4) if four >> unit & 1] for four in range(16)]
_OFFSETS_ON = np.array(
    [sum(unit * PART << 16 * k for k, unit in enumerate(on)) for on in _ON], np.int64
)
_COUNTS_ON = np.array([len(on) for on in _ON], np.int64)
_FOUR_TIMES = 0x0001_0001_0001_0001


@inlined
def set_row(work: Work, tile: int, row: int, deviations: Any) -> None:
    store(work.left, (tile * work.left.shape[1] + row) * TILE, deviations)
    work.row_masks[tile, row] = nonzero_mask(deviations)


@kernel
def read_batch(data: np.ndarray, scale: float, index: np.ndarray, work: Work) -> None:
    """Put ``data[index] * scale − reference`` in the first rows of ``left``."""
    whole_tiles, rest = data.shape[1] // TILE, data.shape[1] % TILE
    for row in range(len(index)):
        start = index[row] * data.shape[1]
        for tile in range(len(work.left)):
            if tile < whole_tiles:
                values = load(data, start + tile * TILE, TILE_REGISTERS)
            elif start + (tile + 1) * TILE <= data.size:  # the next row's values are masked out
                values = load(data, start + tile * TILE, TILE_REGISTERS)
                values = values * load(work.last_tile, 0, TILE_REGISTERS)
            else:  # a whole load would run past the end of the data
                store(work.logits, 0, zeros(TILE_REGISTERS))
                for unit in range(rest):
                    work.logits[0, unit] = peek(data, start + tile * TILE + unit)
                values = load(work.logits, 0, TILE_REGISTERS)
            reference = load(work.reference, tile * TILE, TILE_REGISTERS)
            set_row(work, tile, row, values * scale - reference)


@kernel
def prefetch_rows(data: np.ndarray, index: np.ndarray) -> None:
    """Shuffled rows come from far caches; asking early hides the wait behind a step's work."""
    for row in index:
        for column in range(0, data.shape[1], CACHE_LINE // data.itemsize):
            prefetch(data, row * data.shape[1] + column)


@kernel
def sum_inputs(weights: np.ndarray, work: Work, first: int, last: int, copied: int) -> None:
    """Set ``inputs[first:last]`` to ``left · weights`` plus some other row of ``inputs``.

    That row is ``copied`` rows earlier if ``copied`` is positive, the reference row's if it is 0,
    and nothing if it is negative.
    """
    strips, rows, width = work.inputs.shape
    for strip in range(strips):
        for row in range(first, last):
            source = (strip * rows + (row - copied if copied > 0 else rows - 1)) * width
            for unit in range(0, width, LANES):
                start = zeros(1) if copied < 0 else load(work.inputs, source + unit, 1)
                store(work.inputs, (strip * rows + row) * width + unit, start)
    upward(weights.shape[2] // LANES, weights, work.left, work.row_masks, work.inputs, first, last)


@kernel
def activate(model: Group, work: Work, rule: Rule, first: int, last: int) -> None:
    """Turn ``inputs[first:last]`` into hidden means, in the same rows of ``right``."""
    strips, rows, width = work.inputs.shape
    for strip in range(strips):
        for row in range(first, last):
            for unit in range(0, width, LANES):
                at = (strip * rows + row) * width + unit
                bias = load(model.hidden_bias, strip * width + unit, 1)
                drives = fma(load(work.inputs, at, 1), rule.up, bias) * rule.coldness
                if rule.hidden == BERNOULLI:
                    store(work.right, at, sigmoid(drives))
                    continue
                store(work.drives, at, drives * load(work.is_hidden, strip * width + unit, 1))
        if rule.hidden != BERNOULLI:
            _set_real_means(work, rule, strip, first, last)


@kernel
def _set_real_means(work: Work, rule: Rule, strip: int, first: int, last: int) -> None:
    _, rows, width = work.right.shape
    top, means = strip * rows * width, work.drives
    if rule.hidden == RECTIFIED:
        means = work.scratch
        for at in range(top + first * width, top + last * width, AT_ONCE * LANES):
            store(means, at, rectified_mean(load(work.drives, at, AT_ONCE)))
    for start in range(top + first * width, top + last * width, width):
        for unit in range(0, width, LANES):
            is_hidden = load(work.is_hidden, strip * width + unit, 1)
            store(work.right, start + unit, load(means, start + unit, 1) * is_hidden)


@inlined
def _kept(rule: Rule, mask_key: Any, row: int, unit: int) -> Any:
    return is_less(rule.dropout, uniform(mix(mask_key, row), lane_numbers(1) + unit))


@kernel
def drop(work: Work, rule: Rule, mask_key: Any, batch: int) -> None:
    """Clear the means of the units that a row and its chain do not keep."""
    strips, rows, width = work.right.shape
    for strip in range(strips):
        for row in range(batch):
            for unit in range(0, width, LANES):
                kept = _kept(rule, mask_key, row, strip * width + unit)
                for at in range(
                    (strip * rows + row) * width + unit,
                    (strip * rows + 2 * batch) * width,
                    batch * width,
                ):
                    store(work.right, at, load(work.right, at, 1) * kept)


@kernel
def sample_hidden(
    work: Work, rule: Rule, key: Any, mask_key: Any, first: int, last: int, shift: int
) -> None:
    """Draw the hidden units of chains ``first:last``, from the rows ``shift`` further on."""
    if rule.hidden == BERNOULLI:
        _list_active(work, rule, key, mask_key, first, last, shift)
        return
    strips, rows, width = work.right.shape
    for strip in range(strips):
        top = strip * rows * width
        for chain in range(first, last):
            for unit in range(0, width, LANES):
                at, numbers = top + chain * width + unit, lane_numbers(1) + (strip * width + unit)
                store(work.scratch, at, uniform(mix(key, chain), numbers))
                if rule.hidden != RECTIFIED:
                    store(work.states, at, uniform(~mix(key, chain), numbers))
        for at in range(top + first * width, top + last * width, AT_ONCE * LANES):
            drives, draws = (
                load(work.drives, at + shift * width, AT_ONCE),
                load(work.scratch, at, AT_ONCE),
            )
            if rule.hidden == RECTIFIED:
                store(work.scratch, at, draw_rectified(drives, draws))
            else:
                store(work.scratch, at, drives + normal(draws, load(work.states, at, AT_ONCE)))
        for chain in range(first, last):
            for unit in range(0, width, LANES):
                at, number = top + chain * width + unit, strip * width + unit
                states = load(work.scratch, at, 1) * load(work.is_hidden, number, 1)
                if rule.dropout:
                    states = states * _kept(rule, mask_key, chain, number)
                store(work.states, at, states)


@kernel
def _list_active(
    work: Work, rule: Rule, key: Any, mask_key: Any, first: int, last: int, shift: int
) -> None:
    (strips, rows, width), (_, chains, room) = work.right.shape, work.active.shape
    for chain in range(first, last):
        row_key = mix(key, chain)
        for strip in range(strips):
            source = (strip * rows + chain + shift) * width
            end = listed = (strip * chains + chain) * room
            for unit in range(0, width, LANES):
                draws = uniform(row_key, lane_numbers(1) + (strip * width + unit))
                mask = nonzero_mask(is_less(draws, load(work.right, source + unit, 1)))
                if rule.dropout:
                    mask &= nonzero_mask(_kept(rule, mask_key, chain, strip * width + unit))
                for lane in range(0, LANES, 4):  # by table, as a loop over bits is mispredicted
                    four = mask >> lane & 15
                    offsets = peek(_OFFSETS_ON, four) + (unit + lane) * PART * _FOUR_TIMES
                    poke_word(work.active, end, offsets)
                    end += peek(_COUNTS_ON, four)
            poke_word(work.active, end, width * PART * _FOUR_TIMES)
            work.n_active[strip, chain] = (end - listed + 3) & -4


@kernel
def sample_visible(
    model: Group, work: Work, rule: Rule, key: Any, batch: int, relative: bool
) -> None:
    """Draw the chains' visible units into rows ``batch:2 * batch`` of ``left``."""
    tiles, rows, _ = work.left.shape
    for row in range(batch):
        work.row_keys[row] = mix(key, row)
    for tile in range(tiles):
        for part in range(0, TILE, PART):
            first = tile * TILE + part
            if first >= rule.n_visible:
                break
            if rule.hidden == BERNOULLI:
                downward(model.weights, work, first, batch)
            else:
                downward_dense(model.weights, work.states, work, first, batch)
            units = lane_numbers(PART_REGISTERS) + first
            for row in range(batch):
                at = (tile * rows + row) * TILE + part
                bias = load(model.visible_bias, first, PART_REGISTERS)
                logits = fma(load(work.logits, row * PART, PART_REGISTERS), rule.down, bias)
                bits = draw_bits(logits, uniform(peek(work.row_keys, row), units))
                deviations = bits - load(work.reference, first, PART_REGISTERS)
                if relative:
                    deviations = deviations - load(work.left, at, PART_REGISTERS)
                store(work.left, at + batch * TILE, deviations)
                place = tile * rows + batch + row
                earlier = peek(work.row_masks, place) if part else 0
                poke(work.row_masks, place, earlier | nonzero_mask(deviations) << part)
