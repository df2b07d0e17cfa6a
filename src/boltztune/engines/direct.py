"""The field's part in a cell's conditional, draw and gradient, in plain NumPy."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

from boltztune.machine.backends import NumpyBackend
from boltztune.machine.direct import CellModel, Field, Pieces

MOST_ANGLES = 12  # of a slice step, after which the row stays where it is
_PENALTY_IF_FREE = 0.03  # a deviation of 2.5 for a log odds ratio


class Term(NamedTuple):
    """The field's scores of one variable's states, and for a number its bell curve."""

    scores: np.ndarray
    number: int | None = None
    means: np.ndarray = np.zeros(0)  # rows × bins
    deviations: np.ndarray = np.zeros(0)
    pieces: Pieces = Pieces(*np.zeros((3, 0)))


class FieldStart(NamedTuple):
    """Training moves the lines from those of ``field`` by ``basis @ parameters``."""

    field: Field
    basis: sparse.csr_array
    is_free: np.ndarray  # of each parameter: whether it goes nearly unpenalised
    biases: np.ndarray  # of the visible units
    bias_penalties: np.ndarray  # which keep a number's bins near the bell curve
    weak: float = np.inf  # τ of the penalty λ/2 · τ² log(1 + x²/τ²) on each parameter x

    def penalties(self, usual: float, parameters: Any = 0) -> np.ndarray:
        """Return the penalty's gradient, over the parameters."""
        shares = 1 / (1 + np.square(parameters / self.weak))
        return (shares * np.where(self.is_free, _PENALTY_IF_FREE, usual)).astype(np.float32)

    def moved(self, parameters: np.ndarray) -> Field:
        return replace(self.field, lines=self.field.lines + self.basis @ parameters)


def term(field: Field | None, variable: int, visible: np.ndarray, positions: Any) -> Term:
    """A position that is NaN has not been drawn yet, and is integrated out."""
    if field is None:
        return Term(np.zeros(1, np.float32))
    numbers, lines, is_own = field.numbers, field.of_numbers, field.numbers.variables == variable
    features = _in_each_state(field, variable, visible, np.nan_to_num(positions) * ~is_own)
    residuals, undrawn = (
        np.stack([x @ field.lines for x in features], 1),
        np.isnan(positions) & ~is_own,
    )
    away = np.eye(lines.shape[1])[None]
    if undrawn.any():
        away = away - lines.T @ _inverses(lines, undrawn) @ lines
        residuals = residuals @ away
    if not is_own.any():
        return Term(-np.square(residuals).sum(-1) / 2)
    number = int(is_own.argmax())
    line = np.broadcast_to(lines[number] @ away, residuals[:, 0].shape)[:, None]
    variances = 1 / np.square(line).sum(-1)
    means, deviations = -(line * residuals).sum(-1) * variances, np.sqrt(variances[:, 0])
    pieces = numbers.pieces(number, means, deviations)
    at_peaks = np.square(residuals + means[..., None] * line).sum(-1)
    return Term(pieces.log_masses - at_peaks / 2, number, means, deviations, pieces)


def draw_within(field: Field, own: Term, states: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return a position from each row's piece of its bell curve, by inverting the upper tail."""
    numbers = field.numbers
    ends = numbers.ranges[:, numbers.units.variables[numbers.variables[own.number]].units[states]]
    means = own.means[np.arange(len(states)), states]
    standard = (ends - means) / own.deviations
    signs = np.where(standard.sum(0) > 0, -1, 1)
    far, near = special.log_ndtr(np.sort(signs * standard, axis=0))
    levels = near + np.log1p(shares * np.expm1(far - near))
    return (means + own.deviations * signs * special.ndtri_exp(levels)).clip(*ends)


def slide(
    model: CellModel,
    states: np.ndarray,
    positions: np.ndarray,
    free: np.ndarray,
    backend: NumpyBackend,
) -> None:
    """Move each row's ``free`` numbers together, as single cells cannot follow a tight relation.

    It is an elliptical slice step (Murray, Adams and MacKay 2010) with the field as its prior and
    the RBM as its likelihood. Numbers that are at a point stay.
    """
    rbm, field = model.rbm, model.field
    assert field is not None
    numbers, units, lines = field.numbers, rbm.units, field.of_numbers
    firsts, own_states = units.first_units[numbers.variables], states[:, numbers.variables]
    moves = free[:, numbers.variables] & (own_states >= 0) & ~numbers.is_point[firsts + own_states]
    moves &= field.slides
    rows = np.flatnonzero(moves.sum(1) > 1)
    normals = backend.normal((len(states), lines.shape[1]))[rows]
    first, second, *later = backend.uniform((len(states), MOST_ANGLES + 2))[rows].T.astype(float)
    if not len(rows):
        return
    moves, visible = moves[rows], units.states_of(states[rows])
    solve = _inverses(lines, moves) @ lines
    residuals = field.features(visible, positions[rows]) @ field.lines
    offsets, noise = ((solve @ x[..., None])[..., 0] for x in (residuals, normals))
    levels = np.log(first) - rbm.free_energy([visible])
    angles = 2 * np.pi * second
    lows, highs, waits = angles - 2 * np.pi, angles, np.ones(len(rows), bool)
    for shares in later:
        new = (
            positions[rows]
            + (np.cos(angles) - 1)[:, None] * offsets
            + np.sin(angles)[:, None] * noise
        )
        proposed, is_valid = states[rows], waits.copy()
        for number, variable in enumerate(numbers.variables):
            bottoms, tops = numbers.ranges[:, units.variables[variable].units]
            found = np.searchsorted(tops[:-1], new[:, number])
            is_valid &= (bottoms[found] < new[:, number]) | ~moves[:, number]
            is_valid &= (new[:, number] < tops[found]) | ~moves[:, number]
            proposed[:, variable] = np.where(moves[:, number], found, proposed[:, variable])
        is_taken = is_valid & (-rbm.free_energy([units.states_of(proposed)]) > levels)
        states[rows[is_taken]], positions[rows[is_taken]] = proposed[is_taken], new[is_taken]
        if not (waits := waits & ~is_taken).any():
            return
        lows, highs = np.where(angles < 0, angles, lows), np.where(angles < 0, highs, angles)
        angles = lows + shares * (highs - lows)


def gradient(
    field: Field,
    variable: int,
    visible: np.ndarray,
    positions: np.ndarray,
    own: Term,
    chances: np.ndarray,
    is_known: np.ndarray,
) -> np.ndarray:
    """Return the lines' gradient of log P(cell | the rest), summed over the known cells.

    That of the energy is the mean of ψ ψᵀ · lines, here under the conditional less at the row.
    """
    visible, positions, chances = (x[is_known] for x in (visible, positions, chances))
    features, lines = field.features(visible, positions), field.lines
    result = -features.T @ (features @ lines)
    for state, other in enumerate(_in_each_state(field, variable, visible, positions)):
        if own.number is not None:
            at = own.number - len(field.numbers) - 1
            other[:, at] = own.pieces.means[is_known, state]
            result[at] += chances[:, state] @ own.pieces.variances[is_known, state] * lines[at]
        result += other.T @ (chances[:, state, None] * (other @ lines))
    return result


def _in_each_state(
    field: Field, variable: int, visible: np.ndarray, positions: np.ndarray
) -> Iterator[np.ndarray]:
    """Yield the rows' ψ with one variable in each of its states."""
    own, visible = field.numbers.units.variables[variable], visible.copy()
    for state in own.support:
        visible[:, own.units] = state
        yield field.features(visible, positions)


def _inverses(lines: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Return each row's covariance of its chosen numbers given the others, with 0 elsewhere."""
    pairs = chosen[:, :, None] & chosen[:, None]
    return np.linalg.inv(np.where(pairs, lines @ lines.T, np.eye(len(lines)))) * pairs
