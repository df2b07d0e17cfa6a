"""Drawn rows against held-out ones, between the best and the worst that a model could do.

Training rows show how close real rows come to each other. Training rows whose columns are each
shuffled show what is left when all dependence is lost.
"""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from threadpoolctl import threadpool_limits

from boltztune.search.diagnostics.tables.axis import Axis
from boltztune.search.diagnostics.tables.cells import LeftOut, TableView
from boltztune.search.diagnostics.tables.disclosure import mean_and_error, nearness, repeated_values
from boltztune.search.diagnostics.tables.filling import by_neighbours, usual_values

_FEWEST_ROWS, _MOST_ROWS, _MOST_COLUMNS = 20, 1000, 40
_MOST_WEIGHTS, _MOST_NEAR = 300_000, 5000
_N_PREDICTED = 3000  # rows, each with one cell hidden
_MOST_BLOCKS = 25  # of training rows, in which copies are looked for


def measure_samples(view: TableView) -> dict[str, Any]:
    """Draw rows as ``sample`` does, and compare them with the held-out rows."""
    columns = view.varying(_MOST_COLUMNS)
    if not columns:
        raise LeftOut("Every column is constant.")
    if min(len(view.held_out), len(view.seen)) < _FEWEST_ROWS:
        raise LeftOut(
            f"With under {_FEWEST_ROWS} training or {view.held_out_name} rows, any comparison "
            "would be inconclusive."
        )
    if view.n_weights > _MOST_WEIGHTS or view.rows_per_block < _FEWEST_ROWS:
        raise LeftOut("This model is too large to draw enough rows within seconds.")
    rng = view.rng("samples")
    real, training = (
        view.cells(view.some(rows, _MOST_ROWS).dense()) for rows in (view.held_out, view.seen)
    )
    real = real[: len(training)]
    table = view.model.sample(max(len(real), _MOST_ROWS // 2), random_state=rng)
    drawn = view.cells(view.values_of(table))
    shuffled = np.column_stack([rng.choice(cells, len(drawn)) for cells in training.T])
    rivals = {"model": drawn, "training": training, "shuffled": shuffled}
    unseen = rivals | {"training": real}  # real rows that the model cannot have given away
    copies, n_compared = _copies(view, unseen)
    seen, is_category = view.cells(view.some(view.seen, _MOST_NEAR).dense()), view.is_category
    figures = {
        "prediction": _prediction_errors(view, real, rivals, columns),
        "rules": {name: _share_broken(view, rows) for name, rows in unseen.items()},
        "nearness": {name: nearness(x, seen, real, is_category) for name, x in unseen.items()},
        "repeats": {
            name: repeated_values(rows[:, ~is_category], seen[:, ~is_category])
            for name, rows in unseen.items()
        },
    }

    real, rivals = real[:, columns], {name: rows[:, columns] for name, rows in rivals.items()}
    axes = [Axis(training[:, at], view.labels(at), view.calendar(at)) for at in columns]
    correlations = {
        name: _correlations(rows, axes) for name, rows in (rivals | {"real": real}).items()
    }
    return figures | {
        "n_near": len(seen),
        "rows": view.held_out_name,
        "n_rows": len(real),
        "n_drawn": len(drawn),
        "n_seen": len(view.seen),
        "n_compared": n_compared,
        "n_columns": len(view.varying(len(view.spans))),
        "has_gaps": (np.isnan(real).any(0) & ~np.isnan(rivals["model"]).any(0)).any(),
        "copies": copies,
        "detection": {name: detection_auc(real, rows) for name, rows in rivals.items()},
        "columns": [
            {"name": view.name(at), "correlated": axis.correlated} | axis.histogram(held, new)
            for at, axis, held, new in zip(columns, axes, real.T, rivals["model"].T, strict=True)
        ],
        "correlations": {name: x.round(3) for name, x in correlations.items()},
    }


def detection_auc(real: np.ndarray, other: np.ndarray) -> list[float]:
    """Return how well boosted trees tell rows apart that come in random order, and its error."""
    from sklearn.ensemble import HistGradientBoostingClassifier  # slow to import
    from sklearn.model_selection import PredefinedSplit, cross_val_predict

    other = other[: len(real)]
    # In a column that is drawn without gaps, those alone would give the real rows away.
    other = np.where(np.isnan(real) & ~np.isnan(other).any(0), np.nan, other)
    rows, is_other = np.concatenate([real, other]), np.arange(2 * len(real)) >= len(real)
    # The trees can bin no column that a fold leaves empty. A gap ranks below every value.
    rows = np.nan_to_num(stats.rankdata(rows, "dense", axis=0, nan_policy="omit"))
    trees = HistGradientBoostingClassifier(
        learning_rate=0.25,
        max_iter=30,
        max_leaf_nodes=12,
        min_samples_leaf=min(20, len(real) // 5),
        random_state=0,
    )
    # Two rows with the same gaps share a fold, or each would mislead the trees about the other.
    folds = PredefinedSplit(np.tile(np.arange(len(real)) % 3, 2))
    with threadpool_limits(1, "openmp"):
        scores = cross_val_predict(trees, rows, is_other, cv=folds, method="decision_function")
    # The Mann-Whitney statistic, with the variance of DeLong, DeLong and Clarke-Pearson (1988).
    wins = (np.sign(scores[is_other, None] - scores[~is_other]) + 1) / 2
    return [wins.mean(), math.sqrt((wins.mean(0).var() + wins.mean(1).var()) / len(real))]


def _prediction_errors(
    view: TableView, real: np.ndarray, rivals: dict[str, np.ndarray], columns: list[int]
) -> dict[str, list[float]]:
    """Predict real cells by neighbours among each rival. A mean or mode has the error 1."""
    truth, rng = np.tile(real, (-(-_N_PREDICTED // len(real)), 1)), view.rng("predicting")
    hidden = rng.choice(columns, (len(truth), 1)) == np.arange(real.shape[1])
    is_scored, count = hidden & ~np.isnan(truth), min(map(len, rivals.values()))

    def losses(guesses: np.ndarray) -> np.ndarray:
        own = np.where(view.is_category, guesses != truth, (guesses - truth) ** 2)
        return np.where(is_scored, np.nan_to_num(own), 0)

    plain = losses(usual_values(view, view.is_category)).sum(0)
    weights = len(real) * (plain > 0) / np.where(plain > 0, plain * np.sum(plain > 0), 1)
    gapped, errors = np.where(hidden, np.nan, truth), {}
    for name, rows in rivals.items():
        own = losses(by_neighbours(gapped, rows[:count], view.is_category, columns)) @ weights
        errors[name] = mean_and_error(own.reshape(-1, len(real)).sum(0))
    return errors


def _share_broken(view: TableView, cells: np.ndarray) -> list[float]:
    if view.split.encoder is None or not (book := view.split.encoder.rulebook).rules:
        return [math.nan, math.nan]
    own = cells[:, [view.spans.index(span) for span in book.spans]]
    return mean_and_error(np.any([rule.broken(own) for rule in book.rules], axis=0))


def _copies(view: TableView, tables: dict[str, np.ndarray]) -> tuple[dict[str, list[int]], int]:
    """Count each table's complete rows that equal a training row, and all its complete rows."""
    keys = {name: _keys(rows[~np.isnan(rows).any(1)]) for name, rows in tables.items()}
    wanted, found = set().union(*keys.values()), set()
    n_compared = min(len(view.seen), _MOST_BLOCKS * view.rows_per_block)
    for start in range(0, n_compared, view.rows_per_block):
        block = view.seen.dense(slice(start, start + view.rows_per_block))
        found |= wanted.intersection(_keys(view.cells(block)))
    counts = {name: [sum(key in found for key in x), len(x)] for name, x in keys.items()}
    return counts, n_compared


def _keys(rows: np.ndarray) -> list[bytes]:
    return [row.tobytes() for row in rows]


def _correlations(rows: np.ndarray, axes: list[Axis]) -> np.ndarray:
    """Return the correlations of the ranks; NaN where a column is constant or mostly unknown."""
    numbers = pd.DataFrame({at: axis.as_number(rows[:, at]) for at, axis in enumerate(axes)})
    return numbers.rank().corr(min_periods=_FEWEST_ROWS // 2).to_numpy()
