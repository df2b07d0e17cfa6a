"""How well each column is filled: by the model, by nearest neighbours, and from itself alone."""

from typing import Any

import numpy as np
import pandas as pd

from boltztune.machine.rows import Rows
from boltztune.search.diagnostics.tables.cells import LeftOut, TableView

N_NEIGHBOURS = 10
_N_ROUNDS = 5  # each hides another fifth of a row's cells
_FEWEST_ROWS, _MOST_FILLED_ROWS, _MOST_DONORS, _MOST_COLUMNS = 10, 2000, 3000, 100
_N_RESAMPLES = 200


def measure_filling(view: TableView) -> dict[str, Any]:
    """Hide known cells of the held-out rows, each at most once, and have them filled."""
    columns, budget = view.varying(_MOST_COLUMNS), min(_MOST_FILLED_ROWS, view.rows_to_fill)
    if len(columns) < 2:
        raise LeftOut("A cell is filled from the other columns, and no two columns vary.")
    if len(view.held_out) < _FEWEST_ROWS:
        raise LeftOut(f"It takes {_FEWEST_ROWS} {view.held_out_name} rows to measure this.")
    if budget < _FEWEST_ROWS:
        raise LeftOut("This model is too large to be measured within seconds.")
    held_out = view.some(view.held_out, budget)
    round_of, row_of = np.divmod(np.arange(min(budget, _N_ROUNDS * len(held_out))), len(held_out))
    values = held_out.dense()[row_of]
    truth = view.cells(values)
    turns = view.rng("hiding").integers(_N_ROUNDS, size=(len(held_out), len(view.spans)))
    hidden = (turns[row_of] == round_of[:, None]) & ~np.isnan(truth)

    widths = [span.column.width for span in view.spans]
    gapped = np.where(np.repeat(hidden, widths, axis=1), np.nan, values)
    donors = view.cells(view.some(view.seen, _MOST_DONORS).dense())
    is_category = view.is_category
    guesses = np.array(
        [
            view.filled(
                Rows(gapped, held_out.units, has_gaps=True, dtype=held_out.dtype), fill_all=True
            ),
            by_neighbours(view.cells(gapped), donors, is_category, columns),
            np.broadcast_to(usual_values(view, is_category), truth.shape),
        ]
    )
    losses = np.zeros((len(held_out), len(guesses), len(columns)))
    calendars = list(map(view.calendar, range(len(view.spans))))
    misses = (guesses - truth) * [x.days_per_step if x else 1.0 for x in calendars]
    loss = np.where(is_category, guesses != truth, misses**2)
    np.add.at(losses, row_of, np.where(hidden, loss, 0)[..., columns].swapaxes(0, 1))
    counts = np.zeros((len(held_out), len(columns)))
    np.add.at(counts, row_of, hidden[:, columns])
    if not counts.any():
        raise LeftOut(f"The {view.held_out_name} rows have no known cells to hide.")
    return {
        "rows": view.held_out_name,
        "n_rows": len(held_out),
        "n_donors": len(donors),
        "n_neighbours": N_NEIGHBOURS,
        "n_columns": len(view.varying(len(view.spans))),
        "unused": _unused_columns(view),
        "names": [view.name(at) for at in columns],
        "is_category": is_category[columns],
        "dates": [view.name(at) for at in columns if calendars[at]],
        "n_cells": counts.sum(0).astype(int),
    } | _summarised(losses, counts, is_category[columns], view.rng("resampling"))


def by_neighbours(
    cells: np.ndarray, donors: np.ndarray, is_category: np.ndarray, columns: list[int]
) -> np.ndarray:
    """Fill the gaps in these columns from the nearest donors that know the cell.

    On numbers this is scikit-learn's ``KNNImputer`` after scaling. That would take a pass for each
    category, though, and weigh a column by its number of categories.
    """
    apart, filled = distances(cells, donors, is_category), cells.copy()
    for at in columns:
        gaps, knowing = np.isnan(cells[:, at]), ~np.isnan(donors[:, at])
        if count := min(N_NEIGHBOURS, knowing.sum()):
            nearest = np.argpartition(apart[gaps][:, knowing], count - 1)[:, :count]
            filled[gaps, at] = _typical(donors[knowing, at][nearest], is_category[at])
    return filled


def distances(cells: np.ndarray, donors: np.ndarray, is_category: np.ndarray) -> np.ndarray:
    """Return the mean squared difference over the columns that both rows know.

    Numbers are standardised. Other categories are 2 apart, as random numbers are on average.
    """
    table = pd.DataFrame(np.concatenate([cells, donors]))
    numbers, of_donors = table.loc[:, ~is_category], slice(len(cells), None)
    numbers = (numbers - numbers[of_donors].mean()) / numbers[of_donors].std(ddof=0)
    table.loc[:, ~is_category] = numbers = numbers.where(np.isfinite(numbers))
    points = pd.get_dummies(table.fillna(numbers.fillna(0)), columns=table.columns[is_category])
    known = table.notna().to_numpy(np.float32)
    squares = np.where(is_category, known, table.fillna(0) ** 2)
    # (a - b)² = a² - 2ab + b², where a term counts only if the other row knows the cell.
    left = np.hstack([squares, points, known], dtype=np.float32, casting="unsafe")
    right = np.hstack([known, -2 * points, squares], dtype=np.float32, casting="unsafe")
    shared = known[: len(cells)] @ known[of_donors].T
    totals = left[: len(cells)] @ right[of_donors].T
    return np.divide(totals, shared, out=np.full_like(totals, np.inf), where=shared > 0)


def _typical(groups: np.ndarray, is_category: bool) -> np.ndarray:
    """Return the mean, or the commonest category, of each row of ``groups``."""
    if not is_category:
        return groups.mean(1)
    votes = (groups[:, :, None] == groups[:, None]).sum(2)
    return groups[np.arange(len(groups)), votes.argmax(1)]


def usual_values(view: TableView, is_category: np.ndarray) -> np.ndarray:
    """Return each column's mean or commonest category in the training rows."""
    seen = pd.DataFrame(view.cells(view.some(view.seen, len(view.seen)).dense()))
    usual = seen.mean().to_numpy(copy=True)
    for at in np.flatnonzero(is_category & ~np.isnan(usual)):
        usual[at] = np.bincount(seen[at].dropna().astype(int)).argmax()
    return usual


def _summarised(
    losses: np.ndarray, counts: np.ndarray, is_category: np.ndarray, rng: np.random.Generator
) -> dict[str, Any]:
    """Return errors by method and column, with standard errors from resampling the rows.

    The ``losses`` are rows × methods × columns: the model first, and the usual value last.
    """
    n_rows = len(losses)
    resampled = rng.multinomial(n_rows, np.full(n_rows, 1 / n_rows), _N_RESAMPLES)
    weights = np.vstack([np.ones(n_rows), resampled])  # the rows as they are come first
    with np.errstate(invalid="ignore", divide="ignore"):
        means = np.tensordot(weights, losses, 1) / (weights @ counts)[:, None]
        ratios = np.ma.masked_invalid(means / means[:, -1:])
    errors = np.ma.masked_invalid(np.where(is_category, means, np.sqrt(means)))
    figures = {
        "errors": errors,
        "leads": errors[:, 1:] - errors[:, :1],  # of the model over each of the others
        "overall": ratios.mean(2),
        "overall_leads": (ratios[:, 1:] - ratios[:, :1]).mean(2),
    }
    return {
        name: {"value": x[0].filled(np.nan), "error": x[1:].std(0).filled(np.nan)}
        for name, x in figures.items()
    }


def _unused_columns(view: TableView) -> dict[str, list[str]]:
    """Return, by reason, the names of the columns that have nothing to measure."""
    unused: dict[str, list[str]] = {}
    if encoder := view.split.encoder:
        for name, column in zip(encoder.names_, encoder.columns_, strict=True):
            if not column.width or column.is_constant:
                unused.setdefault("constant" if column.width else column.type, []).append(str(name))
    return unused
