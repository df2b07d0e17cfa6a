"""Gibbs sweeps over the gaps of rows, with the known cells held."""

from typing import Any

import numpy as np

from boltztune.engines.fused.cells.conditionals import (
    activate,
    fill_slots,
    line_of,
    normalise,
    read_row,
    score_states,
)
from boltztune.engines.fused.cells.layout import BLOCK, CHUNK, CHUNK_REGISTERS, SLOTS, Model, Work
from boltztune.engines.fused.compiling import entry_point, kernel
from boltztune.engines.fused.maths import mix, uniform
from boltztune.engines.fused.simd import (
    FLUSH_DENORMALS,
    LANES,
    is_less,
    lane_numbers,
    load,
    peek,
    store,
    swap_float_mode,
    zeros,
)

# Plain values rather than literals, for which Numba would compile a callee once each.
FIRST_ROW: Any = np.int64(0)
GAPS, KNOWN = np.bool_(True), np.bool_(False)


@kernel
def _draw(model: Model, work: Work, variable: int, n_slots: int, key: Any) -> None:
    """Move each slot's row to a state drawn from ``chances``."""
    first, width = model.starts[variable], model.weights.shape[1]
    n_states = model.starts[variable + 1] - first
    for group in range(0, n_slots, LANES):
        draws, below, passed = uniform(key, lane_numbers(1) + group), zeros(1), zeros(1)
        for at in range(group, (n_states - 1) * SLOTS, SLOTS):
            below = below + load(work.chances, at, 1)
            passed = passed + is_less(below, draws)
        store(work.drawn, group, passed)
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
def sweep(model: Model, work: Work, n_rows: int, key: Any, sums: np.ndarray) -> None:
    """Redraw each gap of the block. Add its conditional to ``sums``, unless that has no rows."""
    for variable in range(len(model.starts) - 1):
        first, last, row = model.starts[variable], model.starts[variable + 1], FIRST_ROW
        while row < n_rows:
            n_slots, row = fill_slots(model, work, variable, row, n_rows, GAPS)
            score_states(model, work, variable, n_slots)
            normalise(work, last - first, n_slots)
            for slot in range(n_slots if len(sums) else 0):
                own = work.slot_rows[slot]
                for state in range(first, last):
                    sums[own, state] += peek(work.chances, (state - first) * SLOTS + slot)
            _draw(model, work, variable, n_slots, mix(key, variable * (BLOCK + 1) + row))


@kernel
def write_row(work: Work, row: int, codes: np.ndarray, target: int) -> None:
    for variable in range(codes.shape[1]):
        codes[target, variable] = work.codes[row, variable]


@entry_point
def run_sweeps(
    model: Model,
    work: Work,
    codes: np.ndarray,
    n_settling: int,
    n_summed: int,
    key: Any,
    sums: np.ndarray,
) -> None:
    """Advance the gaps of ``codes``, and add the last sweeps' conditionals to ``sums``."""
    mode = swap_float_mode(FLUSH_DENORMALS)
    for start in range(0, len(codes), BLOCK):
        n_rows = min(BLOCK, len(codes) - start)
        for row in range(n_rows):
            read_row(model, work, row, codes, start + row)
        for number in range(n_settling + n_summed):
            end = start if number < n_settling else start + n_rows
            sweep(model, work, n_rows, mix(mix(key, start), number), sums[start:end])
        for row in range(n_rows):
            write_row(work, row, codes, start + row)
    swap_float_mode(mode)


@entry_point
def score_known(
    model: Model, work: Work, codes: np.ndarray, inputs: np.ndarray, scores: np.ndarray
) -> None:
    """Set ``scores`` to the unnormalised log-probability of each state of each known cell.

    ``inputs`` is the hidden units' for each whole row, whatever stands in for its gaps.
    """
    mode = swap_float_mode(FLUSH_DENORMALS)
    for start in range(0, len(codes), BLOCK):
        n_rows = min(BLOCK, len(codes) - start)
        for row in range(n_rows):
            for variable in range(codes.shape[1]):
                work.codes[row, variable] = codes[start + row, variable]
            for unit in range(inputs.shape[1]):
                work.inputs[row, unit] = inputs[start + row, unit]
            activate(work, row)
        for variable in range(codes.shape[1]):
            first, last, row = model.starts[variable], model.starts[variable + 1], FIRST_ROW
            while row < n_rows:
                n_slots, row = fill_slots(model, work, variable, row, n_rows, KNOWN)
                score_states(model, work, variable, n_slots)
                for slot in range(n_slots):
                    for state in range(first, last):
                        scores[start + work.slot_rows[slot], state] = work.chances[
                            state - first, slot
                        ]
    swap_float_mode(mode)
