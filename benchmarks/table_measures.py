"""The measures and the peers of benchmarks/tables.py. They use nothing of boltztune.

A column counts as a number if it is numeric with more than two values.
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score
from sklearn.neighbors import NearestNeighbors
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

MOST_ROWS = 3000
HIDDEN_SHARE = 0.2


def read(name: str, seed: int, most_rows: int = MOST_ROWS) -> pd.DataFrame:
    """Return a random choice of the rows of $BOLTZTUNE_DATA/tables/NAME.csv.gz."""
    table = pd.read_csv(Path(os.environ["BOLTZTUNE_DATA"]) / "tables" / f"{name}.csv.gz")
    return table.sample(min(most_rows, len(table)), random_state=seed).reset_index(drop=True)


def numbers_in(table: pd.DataFrame) -> list[str]:
    return [name for name, cells in table.select_dtypes("number").items() if cells.nunique() > 2]


def with_hidden_cells(table: pd.DataFrame, seed: int) -> pd.DataFrame:
    return table.mask(np.random.default_rng(seed).random(table.shape) < HIDDEN_SHARE)


def losses(
    truth: pd.DataFrame, gapped: pd.DataFrame, filled: pd.DataFrame
) -> dict[str, tuple[pd.Series, pd.Series]]:
    """Return each column's losses on its hidden cells: of the fills, and of its mean or mode.

    A hidden cell that was left empty counts as filled by the mean or mode.
    """
    result, numbers = {}, numbers_in(truth)
    for name in truth:
        hidden = gapped[name].isna() & truth[name].notna()
        usual = gapped[name].mean() if name in numbers else gapped[name].mode()[0]
        real, guess = truth.loc[hidden, name], filled.loc[hidden, name].fillna(usual)
        result[name] = tuple(
            (x - real) ** 2 if name in numbers else real != x for x in (guess, usual)
        )
    return result


def fill_error(truth: pd.DataFrame, gapped: pd.DataFrame, filled: pd.DataFrame) -> float:
    """Return the mean over the columns of the error, relative to that of the mean or the mode."""
    pairs = losses(truth, gapped, filled).values()
    return float(np.mean([own.mean() / plain.mean() for own, plain in pairs if plain.any()]))


def as_matrix(table: pd.DataFrame) -> tuple[np.ndarray, dict[str, pd.Index]]:
    """Return the table with its categories numbered, and each column's categories."""
    numbers = numbers_in(table)
    matrix, categories = np.empty(table.shape), {}
    for at, (name, cells) in enumerate(table.items()):
        if name in numbers:
            matrix[:, at] = cells
        else:
            codes, categories[name] = pd.factorize(cells, sort=True)
            matrix[:, at] = np.where(codes < 0, np.nan, codes)
    return matrix, categories


def as_table(matrix: np.ndarray, names: pd.Index, categories: dict[str, pd.Index]) -> pd.DataFrame:
    table = pd.DataFrame(matrix, columns=names)
    return table.assign(**{name: x[table[name].astype(int)] for name, x in categories.items()})


def miss_forest(gapped: pd.DataFrame, seed: int, n_jobs: int = 1) -> pd.DataFrame:
    """Stekhoven and Bühlmann's imputer: four rounds over the columns, with 100 trees each."""
    matrix, categories = as_matrix(gapped)
    gaps, is_category = np.isnan(matrix), gapped.columns.isin(list(categories))
    for at, cells in enumerate(map(pd.Series, matrix.T)):
        matrix[gaps[:, at], at] = cells.mode()[0] if is_category[at] else cells.mean()
    options = {"max_features": "sqrt", "random_state": seed, "n_jobs": n_jobs}
    for at in [at for at in np.argsort(gaps.sum(0)) if gaps[:, at].any()] * 4:
        if is_category[at]:
            forest = RandomForestClassifier(**options)
        else:
            forest = RandomForestRegressor(min_samples_leaf=3, **options)
        others, hidden = np.delete(matrix, at, axis=1), gaps[:, at]
        matrix[hidden, at] = forest.fit(others[~hidden], matrix[~hidden, at]).predict(
            others[hidden]
        )
    return as_table(matrix, gapped.columns, categories)


def boosted_trees(gapped: pd.DataFrame, seed: int) -> pd.DataFrame:
    """A LightGBM per column with the others' gaps left in: four folds, each stopped early."""
    import lightgbm

    matrix, categories = as_matrix(gapped)
    filled, is_category = matrix.copy(), gapped.columns.isin(list(categories))
    options = {"num_leaves": 12, "min_data_in_leaf": 10, "learning_rate": 0.08, "lambda_l2": 3}
    options |= {"feature_fraction": 0.7, "num_threads": 1, "verbose": -1, "seed": seed}
    for at in np.flatnonzero(np.isnan(matrix).any(0)):
        others, hidden = np.delete(matrix, at, axis=1), np.isnan(matrix[:, at])
        n_classes, task = len(categories.get(gapped.columns[at], ())), {"objective": "l2"}
        if n_classes:
            task = {"objective": "multiclass", "num_class": n_classes}
            task = task if n_classes > 2 else {"objective": "binary"}
        which = np.flatnonzero(np.delete(is_category, at)).tolist()
        known = lightgbm.Dataset(others[~hidden], matrix[~hidden, at], categorical_feature=which)
        guesses = []
        for train, valid in KFold(4, shuffle=True, random_state=seed).split(known.label):
            stop = [lightgbm.early_stopping(20, verbose=False)]
            trees = lightgbm.train(
                options | task, known.subset(train), 1000, [known.subset(valid)], callbacks=stop
            )
            guesses.append(trees.predict(others[hidden], num_threads=1))
        guess = np.mean(guesses, axis=0)
        filled[hidden, at] = (
            guess.argmax(1) if n_classes > 2 else guess > 0.5 if n_classes else guess
        )
    return as_table(filled, gapped.columns, categories)


def sequential_cart(table: pd.DataFrame, count: int, seed: int, least: int = 5) -> pd.DataFrame:
    """As in synthpop: column by column, draw a real value from a leaf of ``least`` rows or more."""
    (real, categories), rng = as_matrix(table), np.random.default_rng(seed)
    drawn = np.empty((count, real.shape[1]))
    drawn[:, 0] = rng.choice(real[:, 0], count)
    for at in range(1, real.shape[1]):
        kind = DecisionTreeClassifier if table.columns[at] in categories else DecisionTreeRegressor
        tree = kind(min_samples_leaf=least, random_state=seed).fit(real[:, :at], real[:, at])
        real_leaves, leaves = tree.apply(real[:, :at]), tree.apply(drawn[:, :at])
        for leaf in np.unique(leaves):
            drawn[leaves == leaf, at] = rng.choice(
                real[real_leaves == leaf, at], sum(leaves == leaf)
            )
    return as_table(drawn, table.columns, categories)


def detection_auc(real: pd.DataFrame, drawn: pd.DataFrame, seed: int) -> float:
    """Return how well boosted trees tell the two apart, in three folds; 0.5 is not at all."""
    matrix, _ = as_matrix(pd.concat([real, drawn[real.columns]], ignore_index=True))
    is_drawn = np.arange(len(matrix)) >= len(real)
    folds = StratifiedKFold(3, shuffle=True, random_state=seed)
    detector = HistGradientBoostingClassifier(random_state=seed)
    return float(cross_val_score(detector, matrix, is_drawn, cv=folds, scoring="roc_auc").mean())


def disclosure(train: pd.DataFrame, other: pd.DataFrame, drawn: pd.DataFrame) -> list[float]:
    """Return two measures, for which 0.5 is best. ``other`` has as many real rows, held out.

    The first is the share of drawn rows that lie nearer to a training row than to any other. The
    second is the AUC with which the distance to a drawn row tells training rows from the others.
    Numbers are standardised, and two categories lie as far apart as two random numbers.
    """
    table = pd.concat([train, other, drawn[train.columns]], ignore_index=True)
    real, numbers = table[: 2 * len(train)], numbers_in(train)
    table[numbers] = (table[numbers] - real[numbers].mean()) / real[numbers].std()
    points = pd.get_dummies(table, columns=table.columns.difference(numbers)).to_numpy(float)
    distances = cdist(points[len(real) :], points[: len(real)])
    seen, unseen = np.hsplit(distances, 2)
    nearer = (1 + np.sign(unseen.min(1) - seen.min(1)).mean()) / 2
    return [nearer, roc_auc_score(np.arange(len(real)) < len(train), -distances.min(0))]


def standardised(table: pd.DataFrame) -> np.ndarray:
    values = pd.get_dummies(table).astype(float)
    return ((values - values.mean()) / values.std().replace(0, 1)).to_numpy()


def distance_to_fifth_neighbour(table: pd.DataFrame) -> np.ndarray:
    return NearestNeighbors(n_neighbors=5).fit(standardised(table)).kneighbors()[0][:, -1]
