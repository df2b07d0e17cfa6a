"""The couplings of a machine whose draws are to be analysed, where shrinkage would be bias.

Beside those of any table model, it has products, and couplings between categories. Those that the
rows clearly show go nearly unpenalised, and in a table of few columns all do.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from boltztune.engines.direct import FieldStart
from boltztune.inference.cells.gaussian import fit_gaussian, power
from boltztune.machine.rows import Rows
from boltztune.training.direct.numbers import MOST_NUMBERS, numbers_of, per_rows, some_of
from boltztune.training.direct.products import Choice, choose_products
from boltztune.training.direct.start import CLOSELY, start_field, targets_and_design

_ROWS_PER_FREE_UNIT = 10
_CLEAR = 6  # a χ²; more is asked of the best among several
_OWN_LINE = 3.0


class _Terms(NamedTuple):
    """``paired`` are places among the other units, and the masks are over those places."""

    choice: Choice
    moves_numbers: np.ndarray
    paired: np.ndarray
    is_related: np.ndarray  # other units × paired


def start_for_draws(rows: Rows, sample: Rows) -> FieldStart | None:
    """Choose the terms on all ``rows``, and start them from a ``sample`` of those."""
    numbers, (choice, moves_numbers, paired, is_related) = numbers_of(rows), _terms_of(rows)
    if not len(numbers) and not len(paired):
        return None
    start = start_field(numbers, some_of(sample), choice)
    count, units, n_others = len(numbers), numbers.other_units[paired], len(moves_numbers)
    is_free = np.zeros((len(start.is_free), count + len(units)), bool)
    is_free[count:-1, :count] = np.append(moves_numbers, np.ones(len(choice.targets)))[:, None]
    is_free[count : count + n_others, count:] = is_related
    return with_own_lines(start._replace(is_free=is_free), units, sample.mean, _OWN_LINE)


def with_own_lines(
    start: FieldStart, units: np.ndarray, means: np.ndarray, length: float
) -> FieldStart:
    """Give each of these units a place of its own in the residual, which its bias takes back.

    Two are then coupled by ``length`` times their lines' changes in each other's place.
    """
    lines, biases = np.zeros((len(start.field.lines), len(units))), start.biases.copy()
    lines[units, np.arange(len(units))], lines[-1] = length, -length * means[units]
    biases[units] += length**2 * (0.5 - means[units])
    field = replace(start.field, lines=np.hstack([start.field.lines, lines]))
    return start._replace(field=field, biases=biases)


@per_rows
def _terms_of(rows: Rows) -> _Terms:
    numbers, some = numbers_of(rows), some_of(rows)
    positions, design = targets_and_design(numbers, some)
    fit = fit_gaussian(positions, design, CLOSELY)
    choice = choose_products(
        numbers, some, fit.drawn(np.isnan(positions), np.random.default_rng(0))
    )
    is_small = design.shape[1] * _ROWS_PER_FREE_UNIT <= len(design)
    white = (fit.filled - fit.filled.mean(0)) @ power(fit.covariance, -0.5)
    variables = np.unique(rows.units.variable_of_unit[numbers.other_units], return_inverse=True)[1]
    moves_numbers = _are_related(design, variables, white, np.zeros(len(numbers), int)).any(1)
    is_related = _are_related(design, variables, design, variables) | is_small
    is_related &= variables[:, None] != variables
    commonest = np.argsort(-design.var(0), kind="stable")
    paired = commonest[is_related.any(0)[commonest]][:MOST_NUMBERS]
    return _Terms(choice, moves_numbers | is_small, paired, is_related[:, paired])


def _are_related(
    first: np.ndarray, first_groups: np.ndarray, second: np.ndarray, second_groups: np.ndarray
) -> np.ndarray:
    """Tell for each pair of centred columns whether some pair of their groups is related."""
    squares = (first.T @ second) ** 2 / (np.square(first).T @ np.square(second) + 1e-9)
    best = np.zeros((first_groups.max(initial=0) + 1, second_groups.max(initial=0) + 1))
    pairs, counts = np.ix_(first_groups, second_groups), np.zeros(best.shape)
    np.maximum.at(best, pairs, squares)
    np.add.at(counts, pairs, 1)
    return best[pairs] > _CLEAR + 2 * np.log(counts[pairs])
