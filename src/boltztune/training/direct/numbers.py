"""Which of a table's numbers the field takes, and which of those by their logarithm."""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from boltztune.machine.direct import Numbers
from boltztune.machine.rows import Rows
from boltztune.machine.units.binned import Binned, OpenBinned

MOST_NUMBERS = 100  # the cost of a step grows with their cube
_ROWS_PER_NUMBER = 5
_MOST_VALUES = 2**21  # of the rows that a start is found from, as units
_LEAST_SKEWNESS = 0.5
_LEAST_EIGENVALUE = 0.02  # of correlations that each rest on other rows
_EXACT = 1e-3  # an eigenvalue of those that rest on the same rows
_COMPUTING = threading.RLock()

Result = TypeVar("Result")


def can_couple(rows: Rows) -> bool:
    """Tell whether calibrated rows have a number, and something to couple it to."""
    has_numbers = any(type(kind) is Binned for kind, _ in rows.units.variables)
    return has_numbers and has_field(rows.with_open_ends)


def has_field(rows: Rows) -> bool:
    """The same, of rows with open ends."""
    is_wide = rows.units.n_variables > 1 and rows.state_numbers is not None
    return is_wide and not _candidates(rows).empty


def per_rows(compute: Callable[[Rows], Result]) -> Callable[[Rows], Result]:
    """Trials and members share what is computed from their rows, for as long as those live."""
    results: WeakKeyDictionary[Rows, Result] = WeakKeyDictionary()

    def look_up(rows: Rows) -> Result:
        with _COMPUTING:
            if rows not in results:
                results[rows] = compute(rows)
            return results[rows]

    return look_up


def some_of(rows: Rows) -> Rows:
    """Return as many plain rows as a start needs."""
    order = rows.epoch_order(np.random.default_rng(0), shuffle=True)
    count = max(_MOST_VALUES // rows.units.n_units, 2 * _ROWS_PER_NUMBER * MOST_NUMBERS)
    return replace(rows, values=rows.values[np.sort(order[:count])], weights=None)


@per_rows
def numbers_of(rows: Rows) -> Numbers:
    """Of too many numbers, those with the closest partners are taken."""
    frame = _candidates(rows)
    if frame.shape[1] > MOST_NUMBERS:
        closest = abs(correlations(frame) - np.eye(frame.shape[1])).max(0)
        frame = frame.iloc[:, np.sort(np.argsort(-closest)[:MOST_NUMBERS])]
    is_point, shifts = np.zeros(rows.units.n_units, bool), np.full(frame.shape[1], np.nan)
    for number, (kind, own) in enumerate(rows.units.variables[at] for at in frame):
        assert isinstance(kind, Binned)
        bins = kind.bins
        is_point[own] = bins.are_points(frame.iloc[:, number].count())
        if (least := frame.iloc[:, number].min()) >= 0 and bins.highs[-1] > 0:
            shifts[number] = 0 if least and bins.lows[0] else bins.highs[bins.highs > 0].min()
    logs = np.log(frame + shifts)
    is_logged = _choose_logarithms(frame, logs)
    chosen = pd.DataFrame(np.where(is_logged, logs, frame))
    scales = np.nan_to_num(shifts), chosen.mean().to_numpy(float), chosen.std().to_numpy(float)
    return Numbers(rows.units, frame.columns.to_numpy(np.int64), is_logged, *scales, is_point)


@per_rows
def _candidates(rows: Rows) -> pd.DataFrame:
    """Return some rows of the numbers that vary, under their variables' places."""
    units = rows.units
    kinds = (kind for kind, _ in units.variables)
    variables = [at for at, x in enumerate(kinds) if type(x) is OpenBinned and x.width > 1]
    frame = pd.DataFrame(some_of(rows).dense()[:, units.first_columns[variables]], None, variables)
    return frame.loc[:, (frame.count() >= _ROWS_PER_NUMBER) & (frame.max() > frame.min())]


def _choose_logarithms(values: pd.DataFrame, logs: pd.DataFrame) -> np.ndarray:
    """Take a skewed column's, unless the rows are likelier without, as the parts of a sum are."""
    skewness, count = values.skew(), values.shape[1]
    is_skewed = ((skewness > _LEAST_SKEWNESS) & (logs.skew().abs() < skewness)).to_numpy(bool)
    both, is_whole = (
        pd.concat([values, logs], axis="columns", ignore_index=True),
        values.notna().all(axis=1),
    )
    of_pairs, of_whole_rows = correlations(both), correlations(both[is_whole])
    shows_exactness = is_whole.sum() >= _ROWS_PER_NUMBER * count
    gains = (np.log(values.std() / logs.std()) - logs.mean()).to_numpy()  # of a column by itself

    def log_likelihood(is_logged: np.ndarray) -> float:
        chosen = np.arange(count) + count * is_logged
        sizes, exact = (
            np.linalg.eigvalsh(x[np.ix_(chosen, chosen)]) for x in (of_pairs, of_whole_rows)
        )
        sizes = np.where(
            shows_exactness & (exact < _EXACT), exact.clip(1e-6), sizes.clip(0) + _LEAST_EIGENVALUE
        )
        return gains[is_logged].sum() - np.log(sizes).sum() / 2

    def improved(is_logged: np.ndarray) -> np.ndarray:
        for other in np.eye(count, dtype=bool)[is_skewed]:
            is_logged = max(is_logged, is_logged ^ other, key=log_likelihood)
        return is_logged

    return max(improved(is_skewed), improved(np.zeros(count, bool)), key=log_likelihood)


def correlations(frame: pd.DataFrame) -> np.ndarray:
    """Each rests on the rows that know both columns. pandas' own is slow on many columns."""
    scores = ((frame - frame.mean()) / frame.std()).fillna(0).to_numpy(float)
    squares = np.square(scores).T @ frame.notna().to_numpy(float)
    return scores.T @ scores / np.sqrt(squares * squares.T + 1e-9)
