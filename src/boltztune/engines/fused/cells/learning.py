"""Steps of Adam up the pseudo-likelihood: the twin of ``gradients.pseudo_likelihood``.

With q = (the observed state as a one-hot vector) − (its conditional), and σ_kj the probability of
hidden unit j if the variable were in state k, a known cell adds q_k σ_kj to the gradient of W_kj.
Its sum over k goes to the hidden input, and so to the weights of the row's other cells.

The likelihood adds σ_j for each state of a row, and takes it off for each state of a chain.
"""

from typing import Any, NamedTuple

import numpy as np

from boltztune.engines.constants import AVERAGING_SPAN, adam_factors
from boltztune.engines.fused.cells.conditionals import (
    fill_slots,
    line_of,
    normalise,
)
from boltztune.engines.fused.cells.direct import add_gradient, spread_pulls
from boltztune.engines.fused.cells.gibbs import (
    FIRST_ROW,
    KNOWN,
    Cells,
    read_block,
    score,
    sweep,
    write_block,
)
from boltztune.engines.fused.cells.layout import (
    BLOCK,
    CHUNK,
    CHUNK_REGISTERS,
    LARGEST_WEIGHT,
    SLOT_REGISTERS,
    SLOTS,
    Direct,
    Model,
    Sparse,
    Work,
)
from boltztune.engines.fused.compiling import entry_point, inlined, kernel
from boltztune.engines.fused.maths import adam, mix, odds_against
from boltztune.engines.fused.simd import (
    FLUSH_DENORMALS,
    LANES,
    clamp,
    fma,
    is_less,
    load,
    lowest_bit,
    maximum,
    nonzero_mask,
    peek,
    rough_reciprocal,
    store,
    swap_float_mode,
    total,
    zeros,
)

NEGLIGIBLE = 1e-4  # a state that is less likely than this is left out of the gradient

_adam_factors = inlined(adam_factors)


class Learnt(NamedTuple):
    """Parameters with Adam's moments and their running average, each as lines × padded width."""

    values: np.ndarray
    first: np.ndarray
    second: np.ndarray
    average: np.ndarray


class Couplings(NamedTuple):
    """A field in training. Its lines are ``start + to_lines @ parameters``."""

    direct: Direct
    parameters: Learnt
    penalties: np.ndarray
    start: np.ndarray
    to_lines: Sparse
    to_parameters: Sparse  # the transpose
    gradient: np.ndarray  # of the lines
    slope: np.ndarray  # of one line of the parameters


class State(NamedTuple):
    model: Model
    work: Work
    features: Learnt  # a line for each feature, and the last for the hidden bias
    biases: Learnt  # one line, over the units
    chains: Cells  # the likelihood's persistent ones, all gaps
    all_chains: np.ndarray  # their numbers, since a kernel cannot allocate
    anchor: np.ndarray  # towards which the penalty pulls the features
    to_lines: Sparse  # the model's lines × features
    to_features: Sparse  # the transpose
    state_units: Sparse  # states × units
    log_measure: np.ndarray
    cell_weights: np.ndarray  # of each variable's conditional
    bias_penalties: np.ndarray
    hidden_offset: np.ndarray
    is_hidden: np.ndarray  # 0 for padding
    line_gradient: np.ndarray
    state_gradient: np.ndarray
    unit_gradient: np.ndarray
    no_sums: np.ndarray
    no_moments: np.ndarray
    n_steps: np.ndarray


class Step(NamedTuple):
    rate: float
    decay: float
    penalty: float
    row_share: float  # of one row among all
    likelihood_weight: float
    momentum: float
    batch_size: int


@kernel
def _to_errors(model: Model, work: Work, variable: int, n_slots: int, weight: Any) -> None:
    """Turn ``chances`` into q, whose sum stays 0 without the negligible states."""
    first = model.starts[variable]
    for group in range(0, n_slots, LANES):
        places, kept = range(group, (model.starts[variable + 1] - first) * SLOTS, SLOTS), zeros(1)
        for at in places:
            chance = load(work.chances, at, 1)
            chance = chance * is_less(NEGLIGIBLE, chance)
            kept = kept + chance
            store(work.chances, at, chance)
        share = -weight / maximum(kept, NEGLIGIBLE)
        for at in places:
            store(work.chances, at, load(work.chances, at, 1) * share)
    for slot in range(n_slots):
        work.chances[work.codes[work.slot_rows[slot], variable] - first, slot] += weight


@kernel
def _add_gradient(state: State, variable: int, n_slots: int) -> None:
    """With f the factor of ``conditionals``, σ_kj is on · odds / f, and 1 − σ_kj is off / f."""
    model, work, gradient = state.model, state.work, state.line_gradient
    first, width = model.starts[variable], model.weights.shape[1]
    for unit in range(0, width, CHUNK):
        for slot in range(n_slots):
            store(work.slot_sums, slot * CHUNK, zeros(CHUNK_REGISTERS))
        for line in range(first, model.starts[variable + 1]):
            errors = (line - first) * SLOTS
            mask = nonzero_mask(load(work.chances, errors, SLOT_REGISTERS)) & ((1 << n_slots) - 1)
            odds = load(model.odds, line * width + unit, CHUNK_REGISTERS)
            sums, error_sum = zeros(CHUNK_REGISTERS), np.float32(0)
            while mask:
                slot = lowest_bit(mask)
                mask &= mask - 1
                error, at = peek(work.chances, errors + slot), unit * SLOTS + slot * CHUNK
                on = load(work.slot_on, at, CHUNK_REGISTERS)
                factors = fma(on, odds, load(work.slot_off, at, CHUNK_REGISTERS))
                ratio = rough_reciprocal(factors) * error
                sums, error_sum = fma(ratio, on, sums), error_sum + error
                own = load(work.slot_sums, slot * CHUNK, CHUNK_REGISTERS)
                store(work.slot_sums, slot * CHUNK, own + ratio)
            at = line * width + unit
            store(gradient, at, fma(sums, odds, load(gradient, at, CHUNK_REGISTERS)))
            if unit == 0:
                state.state_gradient[line] += error_sum
        for slot in range(n_slots):
            row = work.slot_rows[slot]
            off = load(work.slot_off, unit * SLOTS + slot * CHUNK, CHUNK_REGISTERS)
            negative = off * load(work.slot_sums, slot * CHUNK, CHUNK_REGISTERS)
            at = row * width + unit
            store(
                work.input_gradient, at, load(work.input_gradient, at, CHUNK_REGISTERS) - negative
            )
            # The row's total will go to all its cells, this one too, which must not get its own.
            at = work.codes[row, variable] * width + unit
            store(gradient, at, load(gradient, at, CHUNK_REGISTERS) + negative)


@kernel
def _spread(state: State, n_rows: int, weight: Any) -> None:
    """Hand the gradient of each row's hidden input to its cells, with the likelihood's term."""
    work, gradient = state.work, state.line_gradient
    n_variables, width = work.codes.shape[1], gradient.shape[1]
    for row in range(n_rows):
        for unit in range(0, width, CHUNK):
            at = row * width + unit
            on = load(work.on, at, CHUNK_REGISTERS)
            own = fma(on, weight, load(work.input_gradient, at, CHUNK_REGISTERS))
            store(work.input_gradient, at, zeros(CHUNK_REGISTERS))
            at = (len(gradient) - 1) * width + unit
            store(gradient, at, load(gradient, at, CHUNK_REGISTERS) + own)
            for variable in range(n_variables):
                at = line_of(peek(work.codes, row * n_variables + variable)) * width + unit
                store(gradient, at, load(gradient, at, CHUNK_REGISTERS) + own)
        for variable in range(n_variables):
            state.state_gradient[line_of(work.codes[row, variable])] += weight


@kernel
def _learn_block(
    state: State, couplings: Couplings, cells: Cells, index: np.ndarray, weight: Any, key: Any
) -> None:
    """Move the gaps of some rows, and add the gradient of their known cells and their states."""
    model, work, direct, n_rows = state.model, state.work, couplings.direct, len(index)
    read_block(model, work, direct, cells, index)
    sweep(model, work, direct, n_rows, key, state.no_sums, state.no_moments)
    for variable in range(cells.codes.shape[1]):
        n_states, row = model.starts[variable + 1] - model.starts[variable], FIRST_ROW
        while row < n_rows:
            n_slots, row = fill_slots(model, work, variable, row, n_rows, KNOWN)
            if n_slots:
                score(model, work, direct, variable, n_slots)
                normalise(work, n_states, n_slots)
                share = state.cell_weights[variable]
                if len(direct.lines):
                    add_gradient(model, work, direct, variable, n_slots, share, couplings.gradient)
                _to_errors(model, work, variable, n_slots, share)
                _add_gradient(state, variable, n_slots)
    write_block(work, direct, cells, index)
    _spread(state, n_rows, weight)
    if len(direct.lines):
        spread_pulls(work, direct, n_rows, weight, couplings.gradient)


def _weighted(n_registers: int) -> Any:
    @inlined
    def part(matrix: Sparse, row: int, lines: np.ndarray, unit: int) -> Any:
        """So many registers of ``matrix[row] @ lines``."""
        sums = zeros(n_registers)
        for entry in range(matrix.starts[row], matrix.starts[row + 1]):
            line = load(lines, peek(matrix.columns, entry) * lines.shape[1] + unit, n_registers)
            sums = fma(line, peek(matrix.values, entry), sums)
        return sums

    return part


_weighted_lines, _weighted_register = _weighted(CHUNK_REGISTERS), _weighted(1)


@inlined
def _adam(learnt: Learnt, at: int, gradient: Any, kept: float, rates: Any) -> None:
    momentum, rate, epsilon, recent = rates
    first, second = (
        load(learnt.first, at, CHUNK_REGISTERS),
        load(learnt.second, at, CHUNK_REGISTERS),
    )
    first, second, spread = adam(first, second, gradient, momentum, epsilon)
    change = first * rate * rough_reciprocal(spread)
    new = fma(load(learnt.values, at, CHUNK_REGISTERS), kept, change)
    average = load(learnt.average, at, CHUNK_REGISTERS)
    store(learnt.first, at, first)
    store(learnt.second, at, second)
    store(learnt.values, at, new)
    store(learnt.average, at, fma(new - average, recent, average))


@inlined
def _rates(step: Step, count: float) -> Any:
    factor, epsilon = _adam_factors(count, step.momentum)
    return step.momentum, step.rate * factor, epsilon, AVERAGING_SPAN / (count + AVERAGING_SPAN - 1)


@kernel
def _update_couplings(couplings: Couplings, step: Step, n_rows: int, count: float) -> None:
    """Take a step, compute the lines from the parameters, and clear the gradient."""
    learnt, slope, gradient = couplings.parameters, couplings.slope, couplings.gradient
    up, down, lines = couplings.to_parameters, couplings.to_lines, couplings.direct.lines
    width, narrow, rates = learnt.values.shape[1], lines.shape[1], _rates(step, count)
    for parameter in range(len(learnt.values)):
        for at in range(0, narrow, LANES):
            own = parameter * width + at
            pull = load(learnt.values, own, 1) * load(couplings.penalties, own, 1) * -step.row_share
            store(slope, at, fma(_weighted_register(up, parameter, gradient, at), 1 / n_rows, pull))
        for at in range(0, width, CHUNK):
            _adam(
                learnt,
                parameter * width + at,
                load(slope, at, CHUNK_REGISTERS),
                1 - step.decay,
                rates,
            )
    for line in range(len(lines)):
        for at in range(0, narrow, LANES):
            change = _weighted_register(down, line, learnt.values, at)
            store(lines, line * narrow + at, load(couplings.start, line * narrow + at, 1) + change)
            store(gradient, line * narrow + at, zeros(1))


@kernel
def _update(state: State, step: Step, n_rows: int) -> None:
    gradient, features, units = state.line_gradient, state.features, state.state_units
    width, rates = gradient.shape[1], _rates(step, float(state.n_steps[0]))
    for line in range(len(state.state_gradient)):
        error, state.state_gradient[line] = state.state_gradient[line], 0
        for entry in range(units.starts[line], units.starts[line + 1]):
            state.unit_gradient[units.columns[entry]] += error * units.values[entry] / n_rows
        for unit in range(0, width, CHUNK):
            at, offset = line * width + unit, load(state.hidden_offset, unit, CHUNK_REGISTERS)
            store(gradient, at, fma(offset, -error, load(gradient, at, CHUNK_REGISTERS)))
    for at in range(0, len(state.unit_gradient), CHUNK):
        pull = load(state.bias_penalties, at, CHUNK_REGISTERS) * load(
            state.biases.values, at, CHUNK_REGISTERS
        )
        slope = fma(pull, -step.row_share, load(state.unit_gradient, at, CHUNK_REGISTERS))
        _adam(state.biases, at, slope, 1.0, rates)
        store(state.unit_gradient, at, zeros(CHUNK_REGISTERS))
    for feature in range(len(features.values)):
        is_weight = feature < len(features.values) - 1
        for unit in range(0, width, CHUNK):
            at, share = feature * width + unit, load(state.is_hidden, unit, CHUNK_REGISTERS)
            slope = _weighted_lines(state.to_features, feature, gradient, unit) * (
                share * (1 / n_rows)
            )
            pull = load(state.anchor, at, CHUNK_REGISTERS) - load(
                features.values, at, CHUNK_REGISTERS
            )
            slope = fma(pull, step.penalty * is_weight, slope)
            _adam(features, at, slope, 1 - step.decay * is_weight, rates)


@kernel
def _rebuild(state: State) -> None:
    """Compute the model's tables from the parameters, and clear the gradient."""
    model, units = state.model, state.state_units
    width = model.weights.shape[1]
    for line in range(len(model.weights)):
        from_offset = zeros(CHUNK_REGISTERS)
        for unit in range(0, width, CHUNK):
            at = line * width + unit
            weights = _weighted_lines(state.to_lines, line, state.features.values, unit)
            inverse = odds_against(clamp(weights, -LARGEST_WEIGHT, LARGEST_WEIGHT))
            store(model.weights, at, weights)
            store(model.inverse_odds, at, inverse)
            store(model.odds, at, 1.0 / inverse)
            store(state.line_gradient, at, zeros(CHUNK_REGISTERS))
            from_offset = fma(
                weights, load(state.hidden_offset, unit, CHUNK_REGISTERS), from_offset
            )
        if line < len(model.bias):
            bias = state.log_measure[line] - total(from_offset)
            for entry in range(units.starts[line], units.starts[line + 1]):
                bias += units.values[entry] * peek(state.biases.values, units.columns[entry])
            model.bias[line] = bias


@entry_point
def run_steps(
    state: State, couplings: Couplings, cells: Cells, order: np.ndarray, step: Step, key: Any
) -> None:
    """Take a step for each batch of the rows in ``order``. Their gaps' chains move on in place."""
    mode = swap_float_mode(FLUSH_DENORMALS)
    for start in range(0, len(order), step.batch_size):
        batch = order[start : start + step.batch_size]
        state.n_steps[0] += 1
        _rebuild(state)
        step_key, weight = mix(key, state.n_steps[0]), np.float32(step.likelihood_weight)
        for first in range(0, len(batch), BLOCK):
            _learn_block(
                state, couplings, cells, batch[first : first + BLOCK], weight, mix(step_key, first)
            )
        if weight:  # a chain is a row with nothing known
            against = np.float32(-weight * len(batch) / len(state.all_chains))
            _learn_block(
                state, couplings, state.chains, state.all_chains, against, mix(step_key, len(batch))
            )
        _update(state, step, len(batch))
        _update_couplings(couplings, step, len(batch), float(state.n_steps[0]))
    swap_float_mode(mode)
