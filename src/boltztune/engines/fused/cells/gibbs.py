"""Gibbs sweeps over the gaps of rows, with the known cells held."""

from typing import Any, NamedTuple

import numpy as np

from boltztune.engines.fused.cells.conditionals import (
    activate,
    fill_slots,
    line_of,
    normalise,
    read_row,
    score_states,
)
from boltztune.engines.fused.cells.direct import (
    add_moments,
    add_scores,
    follow_draws,
    read_positions,
)
from boltztune.engines.fused.cells.layout import (
    BLOCK,
    CHUNK,
    CHUNK_REGISTERS,
    SLOTS,
    Direct,
    Model,
    Work,
)
from boltztune.engines.fused.cells.slicing import slide
from boltztune.engines.fused.compiling import entry_point, kernel
from boltztune.engines.fused.maths import mix, random
from boltztune.engines.fused.simd import (
    FLUSH_DENORMALS,
    LANES,
    is_less,
    load,
    peek,
    poke,
    store,
    swap_float_mode,
    zeros,
)

# Plain values rather than literals, for which Numba would compile a callee once each.
FIRST_ROW: Any = np.int64(0)
GAPS, KNOWN = np.bool_(True), np.bool_(False)
_BELOW_ONE = 1 - 2.0**-24


class Cells(NamedTuple):
    """Some rows. Both arrays have one for each, and the positions a column for each number."""

    codes: np.ndarray
    positions: np.ndarray


@kernel
def read_block(model: Model, work: Work, direct: Direct, cells: Cells, index: np.ndarray) -> None:
    for row in range(len(index)):
        read_row(model, work, row, cells.codes, index[row])
    if len(direct.lines):
        read_positions(direct, work, cells.positions, index)


@kernel
def write_block(work: Work, direct: Direct, cells: Cells, index: np.ndarray) -> None:
    for row in range(len(index)):
        for variable in range(cells.codes.shape[1]):
            cells.codes[index[row], variable] = work.codes[row, variable]
        for number in range(cells.positions.shape[1]):
            cells.positions[index[row], number] = direct.positions[row, number]


@kernel
def score(model: Model, work: Work, direct: Direct, variable: int, n_slots: int) -> None:
    score_states(model, work, variable, n_slots)
    if len(direct.lines):
        add_scores(model, work, direct, variable, n_slots)


@kernel
def _add_chances(work: Work, first: int, last: int, n_slots: int, sums: np.ndarray) -> None:
    for slot in range(n_slots):
        start = peek(work.slot_rows, slot) * sums.shape[1] + first
        for state in range(last - first):
            chance = peek(work.chances, state * SLOTS + slot)
            poke(sums, start + state, peek(sums, start + state) + chance)


@kernel
def _draw(model: Model, work: Work, direct: Direct, variable: int, n_slots: int, key: Any) -> None:
    """Move each slot's row to a state drawn from ``chances``."""
    first, width = model.starts[variable], model.weights.shape[1]
    n_states = model.starts[variable + 1] - first
    for slot in range(n_slots):
        work.drawn[slot] = random(key ^ work.keys[work.slot_rows[slot]], 0)
    for group in range(0, n_slots, LANES):
        draws, below, passed = load(work.drawn, group, 1) * _BELOW_ONE, zeros(1), zeros(1)
        for at in range(group, (n_states - 1) * SLOTS, SLOTS):
            below = below + load(work.chances, at, 1)
            passed = passed + is_less(below, draws)
        store(work.drawn, group, passed)
    if len(direct.lines):
        follow_draws(model, work, direct, variable, n_slots, mix(key, 1))
    for slot in range(n_slots):
        row = work.slot_rows[slot]
        old, new = line_of(work.codes[row, variable]), first + np.int64(work.drawn[slot])
        if new == old:
            continue
        work.codes[row, variable] = ~new
        for unit in range(0, width, CHUNK):
            change = load(model.weights, new * width + unit, CHUNK_REGISTERS)
            change = change - load(model.weights, old * width + unit, CHUNK_REGISTERS)
            at = row * width + unit
            store(work.inputs, at, load(work.inputs, at, CHUNK_REGISTERS) + change)
        activate(work, row)


@kernel
def sweep(
    model: Model,
    work: Work,
    direct: Direct,
    n_rows: int,
    key: Any,
    sums: np.ndarray,
    moments: np.ndarray,
) -> None:
    """Redraw each gap of the block. Add its conditional to ``sums``, unless that has no rows."""
    if direct.slides.sum() > 1:
        slide(model, work, direct, n_rows, mix(key, len(model.starts)))
    for variable in range(len(model.starts) - 1):
        first, last, row = model.starts[variable], model.starts[variable + 1], FIRST_ROW
        while row < n_rows:
            n_slots, row = fill_slots(model, work, variable, row, n_rows, GAPS)
            score(model, work, direct, variable, n_slots)
            normalise(work, last - first, n_slots)
            if len(sums):
                _add_chances(work, first, last, n_slots, sums)
            if len(sums) and direct.numbers[variable] >= 0:
                add_moments(work, direct, direct.numbers[variable], last - first, n_slots, moments)
            _draw(model, work, direct, variable, n_slots, mix(key, variable))


@entry_point
def run_sweeps(
    model: Model,
    work: Work,
    direct: Direct,
    cells: Cells,
    order: np.ndarray,
    n_settling: int,
    n_summed: int,
    keys: np.ndarray,
    sums: np.ndarray,
    moments: np.ndarray,
) -> None:
    """Advance the gaps, and add the last sweeps' conditionals to ``sums`` and ``moments``."""
    mode = swap_float_mode(FLUSH_DENORMALS)
    for start in range(0, len(order), BLOCK):
        index = order[start : start + BLOCK]
        read_block(model, work, direct, cells, index)
        for row in range(len(index)):
            work.keys[row] = keys[index[row]]
        for number in range(n_settling + n_summed):
            end, key = start if number < n_settling else start + len(index), mix(0, number)
            sweep(model, work, direct, len(index), key, sums[start:end], moments[start:end])
        write_block(work, direct, cells, index)
    swap_float_mode(mode)


@entry_point
def score_known(
    model: Model,
    work: Work,
    direct: Direct,
    cells: Cells,
    order: np.ndarray,
    inputs: np.ndarray,
    chances: np.ndarray,
) -> None:
    """Set ``chances`` to the conditional of each known cell.

    ``inputs``, unless it has no columns, is the hidden units' for each whole row.
    """
    mode = swap_float_mode(FLUSH_DENORMALS)
    for start in range(0, len(order), BLOCK):
        n_rows = min(BLOCK, len(order) - start)
        read_block(model, work, direct, cells, order[start : start + BLOCK])
        for row in range(n_rows if inputs.shape[1] else 0):
            for unit in range(inputs.shape[1]):
                work.inputs[row, unit] = inputs[start + row, unit]
            activate(work, row)
        for variable in range(cells.codes.shape[1]):
            first, last, row = model.starts[variable], model.starts[variable + 1], FIRST_ROW
            while row < n_rows:
                n_slots, row = fill_slots(model, work, variable, row, n_rows, KNOWN)
                score(model, work, direct, variable, n_slots)
                normalise(work, last - first, n_slots)
                _add_chances(work, first, last, n_slots, chances[start:])
    swap_float_mode(mode)
