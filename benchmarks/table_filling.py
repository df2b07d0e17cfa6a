"""Fill error beside MissForest's, and the coverage of multiple imputations."""

from collections.abc import Callable
from time import perf_counter, process_time

import numpy as np
import pandas as pd
from table_measures import fill_error, miss_forest, numbers_in, read, with_hidden_cells

import boltztune as bt

FOR_DEVELOPMENT = ("abalone", "california", "adult", "credit")
HELD_BACK = ("penguins", "wine", "bfi", "soybean")
N_DRAWS = 100


def coverage(truth: pd.DataFrame, gapped: pd.DataFrame, imputer: bt.Imputer) -> tuple[float, float]:
    """Return the share of hidden numbers within the central 90% of their draws.

    Whole numbers and frequent values tie with their draws. A tie counts for the share of it that
    lies inside, or else a column that is mostly 0 would always be covered. The second share counts
    ties as inside.
    """
    numbers = numbers_in(truth)
    real = truth[numbers].to_numpy(float)
    hidden = gapped[numbers].isna().to_numpy() & ~np.isnan(real)
    draws = np.array([x[numbers].to_numpy(float)[hidden] for x in imputer.draws(gapped, N_DRAWS)])
    low, high = (draws < real[hidden]).sum(0), (draws <= real[hidden]).sum(0) + 1
    inside = np.minimum(high, 0.95 * (N_DRAWS + 1)) - np.maximum(low, 0.05 * (N_DRAWS + 1))
    closed = np.quantile(draws, [0.05, 0.95], axis=0)
    return np.mean(inside.clip(0) / (high - low)), np.mean(
        (closed[0] <= real[hidden]) & (real[hidden] <= closed[1])
    )


def measure(name: str, seed: int) -> dict[str, float]:
    truth = read(name, seed)
    gapped = with_hidden_cells(truth, seed)
    started = process_time()
    forest = miss_forest(gapped, seed)
    forest_seconds, started = process_time() - started, process_time()
    imputer = bt.Imputer(n_jobs=1, random_state=seed)
    filled = imputer.fit_transform(gapped)
    imputer_seconds, started = process_time() - started, perf_counter()
    tuned = bt.tune(bt.RBM(), gapped, timeout=forest_seconds, n_jobs=1, random_state=seed)
    tune_seconds = perf_counter() - started
    fills = {
        "Forest": forest,
        "Imputer": filled,
        "tune": tuned.best_model.impute(gapped, rounded=False, n_jobs=1),
        "tune, rounded": tuned.best_model.impute(gapped, n_jobs=1),
    }
    result = {title: fill_error(truth, gapped, fill) for title, fill in fills.items()}
    result |= {"Forest, s": forest_seconds, "Imputer, s": imputer_seconds, "tune, s": tune_seconds}
    if truth[numbers_in(truth)].shape[1]:
        result["Coverage"], result["With ties inside"] = coverage(truth, gapped, imputer)
    return result


def mean_table(
    measure: Callable[[str, int], dict[str, float]], names: tuple[str, ...], seeds: range
) -> str:
    """Return each table's means over the seeds, and the means of those."""
    bt.Imputer(n_models=1).fit_transform([[1.5, 2.5], [np.nan, 0.5]])  # loads the kernels
    results = pd.DataFrame(
        {name: pd.DataFrame(measure(name, x) for x in seeds).mean() for name in names}
    ).T
    results.loc["Mean"] = results.mean()
    return results.round(3).to_string()


def main(names: tuple[str, ...] = FOR_DEVELOPMENT + HELD_BACK, seeds: range = range(3)) -> None:
    print(mean_table(measure, names, seeds))
