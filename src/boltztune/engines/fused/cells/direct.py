"""The field's part in a cell's conditional, draw and gradient: the twin of ``engines.direct``.

Each row of the block keeps its residual z, the sum of its lines. A category's state s adds
−½ ‖z − V_now + V_s‖² to its score. A number with the line R has a bell curve of the precision ‖R‖².
Numbers that have not been drawn yet are integrated out, by projecting their lines away.
"""

import math
from typing import Any

import numpy as np

from boltztune.engines.fused.cells.conditionals import line_of
from boltztune.engines.fused.cells.layout import SLOTS, Direct, Model, Work
from boltztune.engines.fused.compiling import inlined, kernel
from boltztune.engines.fused.maths import log, mix, odds_against, random, truncated_normal
from boltztune.engines.fused.simd import (
    LANES,
    clamp,
    fma,
    is_less,
    load,
    maximum,
    store,
    total,
    zeros,
)
from boltztune.machine.direct import MOST_WITHIN

_NEGLIGIBLE = 1e-4
_MOST_TRIES = 50
_LINE, _CHANGE = np.arange(2, dtype=np.int64)  # lines of ``scratch``


@inlined
def dot(a: np.ndarray, i: int, b: np.ndarray, j: int) -> np.float32:
    sums, width = zeros(1), a.shape[1]
    for at in range(0, width, LANES):
        sums = fma(load(a, i * width + at, 1), load(b, j * width + at, 1), sums)
    return total(sums)


@inlined
def add(a: np.ndarray, i: int, factor: Any, b: np.ndarray, j: int) -> None:
    """``a[i] += factor * b[j]``."""
    width = a.shape[1]
    for at in range(0, width, LANES):
        new = fma(load(b, j * width + at, 1), np.float32(factor), load(a, i * width + at, 1))
        store(a, i * width + at, new)


@inlined
def assign(a: np.ndarray, i: int, b: np.ndarray, j: int) -> None:
    for at in range(0, a.shape[1], LANES):
        store(a, i * a.shape[1] + at, load(b, j * a.shape[1] + at, 1))


@inlined
def line_of_number(direct: Direct, number: int) -> int:
    return len(direct.lines) - 1 - len(direct.variables) + number


@inlined
def _line_of_product(direct: Direct, product: int) -> int:
    return line_of_number(direct, product - len(direct.pairs))


@inlined
def _product(direct: Direct, product: int, codes: np.ndarray, variable: int, state: int) -> Any:
    """A row's product, if one of its variables were in this state."""
    result = np.float32(1)
    for side in range(2):
        own = direct.pairs[product, side]
        result *= direct.factors[product, state if own == variable else line_of(codes[own])]
    return result


@inlined
def _change_of_product(
    direct: Direct, product: int, codes: np.ndarray, variable: int, state: int
) -> Any:
    return _product(direct, product, codes, variable, state) - _product(
        direct, product, codes, -1, 0
    )


@inlined
def _set_change(direct: Direct, codes: np.ndarray, variable: int, state: int) -> None:
    """Find by how much a row's residual would change with this state, at the same position."""
    assign(direct.scratch, _CHANGE, direct.lines, state)
    add(direct.scratch, _CHANGE, -1, direct.lines, line_of(codes[variable]))
    for product in range(len(direct.pairs) if direct.is_factor[variable] else 0):
        change = _change_of_product(direct, product, codes, variable, state)
        add(direct.scratch, _CHANGE, change, direct.lines, _line_of_product(direct, product))


@kernel
def read_positions(direct: Direct, work: Work, positions: np.ndarray, index: np.ndarray) -> None:
    """Put ``positions[index]`` into the block, whose codes are there already."""
    for row in range(len(index)):
        assign(direct.residuals, row, direct.lines, len(direct.lines) - 1)
        for product in range(len(direct.pairs)):
            own = _product(direct, product, work.codes[row], -1, 0)
            add(direct.residuals, row, own, direct.lines, _line_of_product(direct, product))
        for variable in range(len(direct.numbers)):
            number = direct.numbers[variable]
            if number < 0:
                add(direct.residuals, row, 1, direct.lines, line_of(work.codes[row, variable]))
            else:
                direct.positions[row, number] = position = positions[index[row], number]
                add(direct.residuals, row, position, direct.lines, line_of_number(direct, number))


@inlined
def orthonormalise(direct: Direct, count: int) -> None:
    """Set ``basis`` and ``triangle`` so that their product gives the ``chosen`` numbers' lines."""
    basis = direct.basis
    for at in range(count):
        assign(basis, at, direct.lines, line_of_number(direct, direct.chosen[at]))
        for earlier in range(at):
            direct.triangle[at, earlier] = share = dot(basis, at, basis, earlier)
            add(basis, at, -share, basis, earlier)
        direct.triangle[at, at] = length = max(math.sqrt(dot(basis, at, basis, at)), 1e-6)
        for column in range(basis.shape[1]):
            basis[at, column] /= length


@inlined
def _choose_undrawn(direct: Direct, codes: np.ndarray, variable: int) -> int:
    """Give ``basis`` the lines of a row's other numbers that have no state yet."""
    count = 0
    for number in range(len(direct.variables)):
        other = direct.variables[number]
        if other != variable and line_of(codes[other]) >= len(direct.lows):
            direct.chosen[count] = number
            count += 1
    orthonormalise(direct, count)
    return count


@inlined
def _project_away(direct: Direct, line: int, count: int) -> None:
    for at in range(count):
        add(direct.scratch, line, -dot(direct.scratch, line, direct.basis, at), direct.basis, at)


@kernel
def add_scores(model: Model, work: Work, direct: Direct, variable: int, n_slots: int) -> None:
    """Add the field's term to ``chances``. For a number, keep the bell curves and their pieces."""
    first, last = model.starts[variable], model.starts[variable + 1]
    number, scratch = direct.numbers[variable], direct.scratch
    for slot in range(n_slots):
        row, n_undrawn, pull, variance = work.slot_rows[slot], np.int64(0), 0.0, 0.0
        if line_of(work.codes[row, variable]) >= len(direct.lows):  # in the row's first sweep
            n_undrawn = _choose_undrawn(direct, work.codes[row], variable)
        if number >= 0:
            assign(scratch, _LINE, direct.lines, line_of_number(direct, number))
            _project_away(direct, _LINE, n_undrawn)
            variance = 1 / max(dot(scratch, _LINE, scratch, _LINE), 1e-6)
            pull = dot(scratch, _LINE, direct.residuals, row)
            direct.means[slot] = direct.positions[row, number] - pull * variance
            direct.deviations[slot] = math.sqrt(variance)
        for state in range(first, last if _goes_by_states(direct, variable) else first):
            _set_change(direct, work.codes[row], variable, state)
            add(scratch, _CHANGE, 1, direct.residuals, row)
            _project_away(direct, _CHANGE, n_undrawn)
            if number >= 0:
                own = dot(scratch, _LINE, scratch, _CHANGE)
                add(scratch, _CHANGE, -own * variance, scratch, _LINE)
                direct.shifts[state - first, slot] = (pull - own) * direct.deviations[slot]
            work.chances[state - first, slot] -= dot(scratch, _CHANGE, scratch, _CHANGE) / 2
    if number >= 0:
        _add_pieces(work, direct, first, last, n_slots, np.float32(direct.is_factor[variable]))


@inlined
def _goes_by_states(direct: Direct, variable: int) -> bool:
    """Otherwise it is a number whose bins all cut the same bell curve."""
    return direct.numbers[variable] < 0 or direct.is_factor[variable]


@kernel
def _add_pieces(
    work: Work, direct: Direct, first: int, last: int, n_slots: int, is_shifted: Any
) -> None:
    for group in range(0, n_slots, LANES):
        means, scales = load(direct.means, group, 1), 1.0 / load(direct.deviations, group, 1)
        log_scales = log(scales)
        for state in range(first, last):
            at, low, high = (state - first) * SLOTS + group, direct.lows[state], direct.highs[state]
            shifts = load(direct.shifts, at, 1) * is_shifted
            middles, variances = (low - means) * scales - shifts, zeros(1)
            log_masses = middles * middles * -0.5
            if low != high:
                highs = (high - means) * scales - shifts
                log_masses, middles, variances = truncated_normal(middles, highs)
                log_masses = log_masses - log_scales
            store(work.chances, at, load(work.chances, at, 1) + log_masses)
            store(direct.piece_means, at, middles + shifts)
            store(direct.piece_variances, at, variances)


@kernel
def _mix_pieces(
    work: Work, direct: Direct, n_states: int, n_slots: int, spread: Any, top: Any
) -> None:
    """Leave the whole conditional's mean and variance in the first line of the pieces'.

    They are those of the standardised bell curve, or with a ``spread``, of exp(spread · position).
    """
    for group in range(0, n_slots, LANES):
        places, mean, variance = range(group, n_states * SLOTS, SLOTS), zeros(1), zeros(1)
        for at in places:
            own = load(direct.piece_means, at, 1)
            if spread:
                scales = load(direct.deviations, group, 1) * spread
                within = clamp(
                    load(direct.piece_variances, at, 1) * scales * scales, 0, MOST_WITHIN
                )
                logs = fma(own, scales, load(direct.means, group, 1) * spread)
                logs = clamp(fma(within, 0.5, logs), -30.0, maximum(logs, top))
                slopes = odds_against(clamp(logs, -30.0, top) * -1.0)
                own = fma(slopes, maximum(logs - top, 0.0), slopes)
                store(direct.piece_means, at, own)
                store(
                    direct.piece_variances,
                    at,
                    slopes * slopes * (odds_against(within * -1.0) - 1.0),
                )
            mean = fma(load(work.chances, at, 1), own, mean)
        for at in places:
            offset = load(direct.piece_means, at, 1) - mean
            square = fma(offset, offset, load(direct.piece_variances, at, 1))
            chance = load(work.chances, at, 1)
            variance = fma(chance * is_less(1e-30, chance), square, variance)
        store(direct.piece_means, group, mean)
        store(direct.piece_variances, group, variance)


@kernel
def add_moments(
    work: Work, direct: Direct, number: int, n_states: int, n_slots: int, moments: np.ndarray
) -> None:
    spread = direct.log_spreads[number]
    _mix_pieces(work, direct, n_states, n_slots, spread, direct.log_tops[number])
    for slot in range(n_slots):
        mean = np.float64(direct.piece_means[0, slot])
        variance = np.float64(direct.piece_variances[0, slot])
        if not spread:
            mean = direct.means[slot] + direct.deviations[slot] * mean
            variance *= direct.deviations[slot] ** 2
        moments[work.slot_rows[slot], number, 0] += mean
        moments[work.slot_rows[slot], number, 1] += mean * mean + variance


@kernel
def _draw_between(low: float, high: float, key: Any) -> float:
    """A standard normal draw between the ends, by rejection from an exponential (Robert 1995)."""
    sign = 1.0 if low >= 0 else -1.0
    if low < 0 < high:
        below, above = math.erf(-low * 0.5**0.5), math.erf(high * 0.5**0.5)
        sign = 1.0 if random(key, 0) * (below + above) < above else -1.0
    near, far = (max(low, 0.0), high) if sign > 0 else (max(-high, 0.0), -low)
    rate = (near + math.sqrt(near * near + 4)) / 2
    reach, best = -math.expm1(rate * (near - far)), min(rate, far) - rate
    for attempt in range(_MOST_TRIES):
        draw = near - math.log1p(-reach * random(key, 2 * attempt + 1)) / rate
        if random(key, 2 * attempt + 2) < math.exp((best * best - (draw - rate) ** 2) / 2):
            return sign * draw
    return sign * near


@kernel
def follow_draws(
    model: Model, work: Work, direct: Direct, variable: int, n_slots: int, key: Any
) -> None:
    """Move the residuals to the ``drawn`` states, and a number to a position within its bin."""
    number = direct.numbers[variable]
    for slot in range(n_slots):
        row, new = work.slot_rows[slot], model.starts[variable] + np.int64(work.drawn[slot])
        if _goes_by_states(direct, variable):
            _set_change(direct, work.codes[row], variable, new)
            add(direct.residuals, row, 1, direct.scratch, _CHANGE)
        if number < 0:
            continue
        low, high, position = direct.lows[new], direct.highs[new], direct.lows[new]
        if low != high:
            mean, deviation = np.float64(direct.means[slot]), direct.deviations[slot]
            if direct.is_factor[variable]:
                mean += deviation * direct.shifts[np.int64(work.drawn[slot]), slot]
            draw = _draw_between(
                (low - mean) / deviation, (high - mean) / deviation, mix(key ^ work.keys[row], 0)
            )
            position = min(max(np.float32(mean + deviation * draw), low), high)
        move(direct, row, number, position)


@inlined
def move(direct: Direct, row: int, number: int, position: Any) -> None:
    change = position - direct.positions[row, number]
    add(direct.residuals, row, change, direct.lines, line_of_number(direct, number))
    direct.positions[row, number] = position


@kernel
def add_gradient(
    model: Model,
    work: Work,
    direct: Direct,
    variable: int,
    n_slots: int,
    weight: Any,
    gradient: np.ndarray,
) -> None:
    """Add the gradient of the known cells: the mean of ψ zᵀ under the conditional, less the row's.

    The change of z goes to ``pulls``, for all the row's lines. That of ψ is added here.
    """
    first, last = model.starts[variable], model.starts[variable + 1]
    number, scratch, lines = direct.numbers[variable], direct.scratch, direct.lines
    own, by_states = line_of_number(direct, number), _goes_by_states(direct, variable)
    if not by_states:
        _mix_pieces(work, direct, last - first, n_slots, np.float32(0), np.float32(0))
    for slot in range(n_slots):
        row = work.slot_rows[slot]
        if not by_states:
            step, variance = _step_and_variance(direct, row, number, 0, slot)
            add(direct.pulls, row, weight * step, lines, own)
            add(gradient, own, weight * step, direct.residuals, row)
            add(gradient, own, weight * (step * step + variance), lines, own)
            continue
        codes = work.codes[row]
        for state in range(first, last):
            chance = work.chances[state - first, slot]
            if chance < _NEGLIGIBLE or (number < 0 and state == codes[variable]):
                continue
            chance *= weight
            _set_change(direct, codes, variable, state)
            step, variance = np.float32(0), np.float32(0)
            if number >= 0:
                step, variance = _step_and_variance(direct, row, number, state - first, slot)
                add(scratch, _CHANGE, step, lines, own)
            add(direct.pulls, row, chance, scratch, _CHANGE)
            add(scratch, _CHANGE, 1, direct.residuals, row)
            if number >= 0:
                add(gradient, own, chance * step, scratch, _CHANGE)
                add(gradient, own, chance * variance, lines, own)
            else:
                add(gradient, state, chance, scratch, _CHANGE)
                add(gradient, codes[variable], -chance, scratch, _CHANGE)
            for product in range(len(direct.pairs) if direct.is_factor[variable] else 0):
                change = chance * _change_of_product(direct, product, codes, variable, state)
                add(gradient, _line_of_product(direct, product), change, scratch, _CHANGE)


@inlined
def _step_and_variance(direct: Direct, row: int, number: int, piece: int, slot: int) -> Any:
    """How far a piece's mean lies from the row's position, and the variance around that mean."""
    deviation = direct.deviations[slot]
    mean = direct.means[slot] + deviation * direct.piece_means[piece, slot]
    variance = deviation * deviation * direct.piece_variances[piece, slot]
    return mean - direct.positions[row, number], variance


@kernel
def spread_pulls(
    work: Work, direct: Direct, n_rows: int, weight: Any, gradient: np.ndarray
) -> None:
    """Hand each row's pull to its lines, with the likelihood's term."""
    pulls = direct.pulls
    for row in range(n_rows):
        add(pulls, row, -weight, direct.residuals, row)
        add(gradient, len(gradient) - 1, 1, pulls, row)
        for product in range(len(direct.pairs)):
            own = _product(direct, product, work.codes[row], -1, 0)
            add(gradient, _line_of_product(direct, product), own, pulls, row)
        for variable in range(len(direct.numbers)):
            number = direct.numbers[variable]
            if number < 0:
                add(gradient, line_of(work.codes[row, variable]), 1, pulls, row)
            else:
                add(
                    gradient,
                    line_of_number(direct, number),
                    direct.positions[row, number],
                    pulls,
                    row,
                )
        for at in range(0, pulls.shape[1], LANES):
            store(pulls, row * pulls.shape[1] + at, zeros(1))
