"""One variable's distribution given the rest of its row: the twin of ``UnitType.score_outcomes``.

With σ the hidden probabilities of the row as it stands, and c its present state,

    P(k) / P(c) = exp(a_k − a_c) · Π_j (1 − σ_j + σ_j · exp(W_kj) / exp(W_cj)).

The exponentials are tables, so a factor is one multiply-add, and all share one logarithm.
"""

import math
from typing import Any

import numpy as np

from boltztune.engines.fused.cells.layout import CHUNK, CHUNK_REGISTERS, SLOTS, Model, Work
from boltztune.engines.fused.compiling import inlined, kernel
from boltztune.engines.fused.maths import ONE, TWO_TO_THE_23, log, odds_against
from boltztune.engines.fused.simd import (
    LANES,
    as_bits,
    fma,
    from_bits,
    load,
    maximum,
    peek,
    store,
    transpose,
    zeros,
)

_FACTORS_AT_ONCE = 16  # their product stays within float32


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


@inlined
def _split(product: Any, exponents: Any) -> tuple[Any, Any]:
    """Move a product's power of two to the sum of biased exponents, and leave 1 to 2."""
    bits = as_bits(product)
    return from_bits(((bits << 9) >> 9) ^ ONE), exponents + (bits >> 23)


@inlined
def _store_score(
    model: Model, work: Work, state: int, at: int, product: Any, exponents: Any
) -> None:
    bias = 2.0**23 + 127 * (model.weights.shape[1] // _FACTORS_AT_ONCE)
    logs = fma(from_bits(exponents ^ TWO_TO_THE_23) - bias, math.log(2), log(product))
    store(work.chances, at, logs + peek(model.bias, state))


@kernel
def score_states(model: Model, work: Work, variable: int, n_slots: int) -> None:
    """Set ``chances`` to the log-probabilities of the variable's states, up to a constant.

    Each lane is a slot, so nothing is summed across lanes. Four states share each load.
    """
    first, last = model.starts[variable], model.starts[variable + 1]
    width, odds = model.weights.shape[1], model.odds
    for group in range(0, n_slots, LANES):
        for unit in range(0, width, LANES):
            at = unit // CHUNK * CHUNK * SLOTS + group * CHUNK + unit % CHUNK
            transpose(work.slot_on, at, CHUNK, work.lane_on, unit * LANES, LANES)
            transpose(work.slot_off, at, CHUNK, work.lane_off, unit * LANES, LANES)
        for a in range(first, last, 4):
            b, c, d = min(a + 1, last - 1), min(a + 2, last - 1), min(a + 3, last - 1)
            of_a = of_b = of_c = of_d = zeros(1) + 1.0
            a_twos = b_twos = c_twos = d_twos = as_bits(zeros(1))
            for start in range(0, width, _FACTORS_AT_ONCE):
                # If LLVM knew the count, it would unroll the whole loop and spill its registers.
                for unit in range(start, min(start + _FACTORS_AT_ONCE, width)):
                    on = load(work.lane_on, unit * LANES, 1)
                    off = load(work.lane_off, unit * LANES, 1)
                    of_a = of_a * fma(on, peek(odds, a * width + unit), off)
                    of_b = of_b * fma(on, peek(odds, b * width + unit), off)
                    of_c = of_c * fma(on, peek(odds, c * width + unit), off)
                    of_d = of_d * fma(on, peek(odds, d * width + unit), off)
                (of_a, a_twos), (of_b, b_twos) = _split(of_a, a_twos), _split(of_b, b_twos)
                (of_c, c_twos), (of_d, d_twos) = _split(of_c, c_twos), _split(of_d, d_twos)
            _store_score(model, work, a, (a - first) * SLOTS + group, of_a, a_twos)
            _store_score(model, work, b, (b - first) * SLOTS + group, of_b, b_twos)
            if c > b:
                _store_score(model, work, c, (c - first) * SLOTS + group, of_c, c_twos)
                _store_score(model, work, d, (d - first) * SLOTS + group, of_d, d_twos)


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
