"""Where the training of direct couplings begins: at the Gaussian that fits the rows best.

The numbers are a linear regression on the categories, with correlated errors: the general location
model (Olkin and Tate 1961). Its lines whiten those errors. Training moves them in these whitened
terms, which keeps it well conditioned where a relation is exact.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from boltztune.engines.direct import FieldStart
from boltztune.inference.cells.gaussian import fit_gaussian, power
from boltztune.inference.cells.slips import learn_slips, without_slips
from boltztune.machine.direct import Field, Numbers, Products, Slips
from boltztune.machine.rows import Rows
from boltztune.training.direct.numbers import has_field, numbers_of, per_rows, some_of
from boltztune.training.direct.products import Choice, regress_on
from boltztune.training.greedy import base_bias

STEP = 0.1  # of the lines, beside that of a weight
ROUGHLY, CLOSELY = 1e-2, 1e-5  # a round's gain in the log-likelihood of a row
_LEAST_BIAS_VARIANCE = 0.01
_N_SCREENINGS = 3  # typos hide each other at first


@per_rows
def screened_start(rows: Rows) -> tuple[FieldStart | None, Slips | None, Rows]:
    """Return the start, and the rows without their slips."""
    if not has_field(rows):
        return None, None, replace(rows)
    numbers, some = numbers_of(rows), some_of(rows)
    kept = some
    for _ in range(_N_SCREENINGS):
        start = start_field(numbers, kept, tolerance=ROUGHLY)
        slips = learn_slips(start.field, some)
        if (kept := without_slips(slips, some)) is some:
            break
    start = start_field(numbers, kept, tolerance=ROUGHLY / 10)
    return start, slips, without_slips(slips, replace(rows))  # a copy, or the rows would never die


def start_field(
    numbers: Numbers, rows: Rows, choice: Choice | None = None, tolerance: float = CLOSELY
) -> FieldStart:
    """The parameters have a line for each number, one for each regressor, and one more."""
    others, count, n_units = numbers.other_units, len(numbers), rows.units.n_units
    positions, design = targets_and_design(numbers, rows)
    products, means, slopes = Products.none(rows.units), np.zeros(0), np.zeros((0, count))
    if choice is not None and len(choice.targets):
        filled = fit_gaussian(positions, design, ROUGHLY).filled
        centred, means, slopes = regress_on(choice, rows, filled, design)
        products, positions = choice.products, positions - centred @ slopes
    effects, covariance, _ = fit_gaussian(positions, design, tolerance)
    # The regressors' places in ψ, their means and their slopes.
    places = np.append(others, n_units + np.arange(len(slopes)))
    means, slopes = np.append(rows.mean[others], means), np.vstack([effects[:-1], slopes])
    errors = np.zeros((n_units + len(products.pairs) + count + 1, count))
    errors[places], errors[-count - 1 : -1] = -slopes, np.eye(count)
    errors[-1] = means @ slopes - effects[-1]
    lines = errors @ power(covariance, -0.5)
    shifts = sparse.eye_array(len(lines), format="csc")[:, [*places, -1]].tolil()
    shifts[-1, :-1] = -means
    basis = STEP * sparse.hstack([sparse.csr_array(lines), shifts], format="csr")
    is_free = np.zeros((basis.shape[1], count), bool)
    return FieldStart(Field(numbers, products, lines), basis, is_free, *_biases(numbers, rows))


def targets_and_design(numbers: Numbers, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions and the centred categories. A missing category counts as its mean."""
    others, positions = numbers.other_units, numbers.positions(rows.dense()[:, numbers.columns])
    return positions, np.nan_to_num(rows.states()[:, others] - rows.mean[others]).astype(float)


def _biases(numbers: Numbers, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Return the biases that turn a standard bell curve into each column, and penalties on them.

    A column that differs from the curve only by chance is held to it, since noise in the bias of
    an outer bin would bend a trend that goes on there.
    """
    assert rows.state_numbers is not None
    counts, penalties = (rows.state_numbers >= 0).sum(0).clip(1), np.zeros(rows.units.n_units)
    biases = base_bias(rows.units, rows.mean, len(rows))
    for number, variable in enumerate(numbers.variables):
        own, count = rows.units.variables[variable].units, counts[variable]
        shares, is_range = numbers.bins(number).shares, ~numbers.is_point[own]
        masses = np.exp(numbers.pieces(number, np.zeros((1, 1)), np.ones(1)).log_masses[0]) + 1e-8
        if is_range.any():
            masses *= shares[is_range].sum() / masses[is_range].sum()
        deviance = 2 * count * (shares * np.log(shares / masses))[is_range].sum()
        variance = max(deviance - is_range.sum(), 0) / count + _LEAST_BIAS_VARIANCE
        penalties[own] = is_range / variance
        biases[own] = np.log((count * shares + penalties[own]) / (count * masses + penalties[own]))
    return biases, penalties
