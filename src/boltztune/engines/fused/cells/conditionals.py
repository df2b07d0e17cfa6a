"""One variable's distribution given the rest of its row: the twin of ``UnitType.score_outcomes``.

With σ the hidden probabilities of the row as it stands, and c its present state,

    P(k) / P(c) = exp(a_k − a_c) · Π_j (1 − σ_j + σ_j · exp(W_kj) / exp(W_cj)).

The exponentials are tables, so a factor is one multiply-add, and sixteen share one logarithm.
"""

import numpy as np

from boltztune.engines.fused.cells.layout import CHUNK, CHUNK_REGISTERS, SLOTS, Model, Work
from boltztune.engines.fused.compiling import inlined, kernel
from boltztune.engines.fused.maths import log, odds_against
from boltztune.engines.fused.simd import (
    LANES,
    fma,
    load,
    maximum,
    peek,
    product_of_registers,
    products_of_fours,
    store,
    sums_of_neighbours,
    zeros,
)


@inlined
def line_of(code: int) -> np.int64:
    return np.int64(code if code >= 0 else ~code)


@kernel
def activate(work: Work, row: int) -> None:
    width = work.inputs.shape[1]
    for at in range(row * width, (row + 1) * width, CHUNK):
        against = odds_against(load(work.inputs, at, CHUNK_REGISTERS))
        on = 1.0 / (against + 1.0)
        store(work.on, at, on)
        store(work.off, at, against * on)


@kernel
def read_row(model: Model, work: Work, row: int, codes: np.ndarray, source: int) -> None:
    """Put ``codes[source]`` into the block, with its hidden units' state."""
    n_variables, width = codes.shape[1], model.weights.shape[1]
    for variable in range(n_variables):
        work.codes[row, variable] = peek(codes, source * n_variables + variable)
    for unit in range(0, width, CHUNK):
        total = load(model.weights, (len(model.weights) - 1) * width + unit, CHUNK_REGISTERS)
        for variable in range(n_variables):
            line = line_of(peek(work.codes, row * n_variables + variable))
            total = total + load(model.weights, line * width + unit, CHUNK_REGISTERS)
        store(work.inputs, row * width + unit, total)
    activate(work, row)


@kernel
def fill_slots(
    model: Model, work: Work, variable: int, row: int, n_rows: int, with_gap: bool
) -> tuple[int, int]:
    """Gather the rows from ``row`` on whose cell is a gap, or else known.

    Return the count of filled slots, and the row at which to go on.
    """
    n_variables, width = work.codes.shape[1], model.weights.shape[1]
    count = 0
    while row < n_rows and count < SLOTS:  # without a branch on the cell, which is unpredictable
        work.slot_rows[count] = row
        count += (peek(work.codes, row * n_variables + variable) < 0) == with_gap
        row += 1
    for slot in range(count):
        own = peek(work.slot_rows, slot)
        line = line_of(peek(work.codes, own * n_variables + variable))
        for unit in range(0, width, CHUNK):
            at, source = unit * SLOTS + slot * CHUNK, own * width + unit
            inverse = load(model.inverse_odds, line * width + unit, CHUNK_REGISTERS)
            store(work.slot_on, at, load(work.on, source, CHUNK_REGISTERS) * inverse)
            store(work.slot_off, at, load(work.off, source, CHUNK_REGISTERS))
    return count, row


@kernel
def score_states(model: Model, work: Work, variable: int, n_slots: int) -> None:
    """Set ``chances`` to the log-probabilities of the variable's states, up to a constant.

    The states are the inner loop, so that LANES slots of one chunk stay in the first-level cache.
    """
    first, last = model.starts[variable], model.starts[variable + 1]
    width = model.weights.shape[1]
    for group in range(0, n_slots, LANES):
        n_lanes = min(LANES, n_slots - group)
        for state in range(first, last):
            store(work.chances, (state - first) * SLOTS + group, zeros(1) + peek(model.bias, state))
        for unit in range(0, width, CHUNK):
            for state in range(first, last):
                odds = load(model.odds, state * width + unit, CHUNK_REGISTERS)
                for lane in range(n_lanes):
                    at = unit * SLOTS + (group + lane) * CHUNK
                    on = load(work.slot_on, at, CHUNK_REGISTERS)
                    factors = fma(on, odds, load(work.slot_off, at, CHUNK_REGISTERS))
                    store(work.products, lane * LANES, product_of_registers(factors))
                logs = sums_of_neighbours(log(products_of_fours(load(work.products, 0, LANES))))
                at = (state - first) * SLOTS + group
                store(work.chances, at, load(work.chances, at, 1) + logs)


@kernel
def normalise(work: Work, n_states: int, n_slots: int) -> None:
    """Turn ``chances`` from log-probabilities into probabilities."""
    for group in range(0, n_slots, LANES):
        places = range(group, n_states * SLOTS, SLOTS)
        top, total = load(work.chances, group, 1), zeros(1)
        for at in places:
            top = maximum(top, load(work.chances, at, 1))
        for at in places:
            weight = odds_against(top - load(work.chances, at, 1))
            total = total + weight
            store(work.chances, at, weight)
        share = 1.0 / total
        for at in places:
            store(work.chances, at, load(work.chances, at, 1) * share)
