"""RBMClassifier and RBMRegressor beside boosted trees, with and without gaps.

A quarter of the labelled rows are held out. The loss is the Brier score or the squared error, over
that of the training rows' shares or mean. With gaps, a fifth of the other cells are hidden.
"""

from time import process_time

import numpy as np
import pandas as pd
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from table_measures import as_matrix, numbers_in, read, with_hidden_cells

import boltztune as bt

LABELS = {
    "abalone": "rings",
    "california": "median_house_value",
    "adult": "income",
    "credit": "class",
    "penguins": "species",
    "wine": "quality",
    "bfi": "age",
    "soybean": "class",
}


def loss(model: object, X: object, y: pd.Series) -> float:
    if not hasattr(model, "classes_"):
        return float(np.mean((model.predict(X) - y) ** 2))
    is_right = y.to_numpy()[:, None] == model.classes_
    return float(np.mean(np.square(model.predict_proba(X) - is_right).sum(1) + ~is_right.any(1)))


def task(name: str, seed: int, has_gaps: bool) -> tuple[pd.DataFrame, pd.Series, bool]:
    table = read(name, seed).dropna(subset=LABELS[name]).reset_index(drop=True)
    is_number, y = LABELS[name] in numbers_in(table), table.pop(LABELS[name])
    return with_hidden_cells(table, seed) if has_gaps else table, y, is_number


def boosted(X: pd.DataFrame, is_number: bool, seed: int) -> tuple[object, np.ndarray]:
    matrix, categories = as_matrix(X)
    kind = HistGradientBoostingRegressor if is_number else HistGradientBoostingClassifier
    trees = kind(
        max_iter=1000,
        early_stopping=True,
        categorical_features=[name in categories for name in X],
        random_state=seed,
    )
    return trees, matrix


def measure(name: str, seed: int, has_gaps: bool) -> dict[str, float]:
    X, y, is_number = task(name, seed, has_gaps)
    train, test = slice(len(y) // 4, None), slice(len(y) // 4)
    ours = (bt.RBMRegressor if is_number else bt.RBMClassifier)(n_jobs=1, random_state=seed)
    plain = (DummyRegressor if is_number else DummyClassifier)().fit(X[train], y[train])
    result, baseline = {}, loss(plain, X[test], y[test])
    for title, (model, rows) in {"Trees": boosted(X, is_number, seed), "Ours": (ours, X)}.items():
        started = process_time()
        result[title] = loss(model.fit(rows[train], y[train]), rows[test], y[test]) / baseline
        result[f"{title}, s"] = process_time() - started
    return result


def main(seeds: range) -> None:
    for has_gaps in (True, False):
        runs = {x: pd.DataFrame([measure(x, seed, has_gaps) for seed in seeds]) for x in LABELS}
        table = pd.DataFrame({name: own.mean() for name, own in runs.items()}).T
        table.loc["Mean"] = table.mean()
        print("With gaps" if has_gaps else "Without gaps", table.round(3).to_string(), sep="\n")
