"""Fill error and CPU time, beside a LightGBM per column."""

from collections.abc import Callable
from time import process_time

import numpy as np
import pandas as pd
from table_measures import boosted_trees, fill_error, losses, numbers_in, read, with_hidden_cells

import boltztune as bt

FOR_DEVELOPMENT = ("abalone", "california", "adult", "credit")
HELD_BACK = ("penguins", "wine", "bfi", "soybean")


def worst_number(truth: pd.DataFrame, gapped: pd.DataFrame, filled: pd.DataFrame) -> float:
    """Return the highest error of a number column over its mean's, less two standard errors."""
    pairs = [x for name, x in losses(truth, gapped, filled).items() if name in numbers_in(truth)]
    ratios = [(own.mean() - 2 * (own - plain).sem()) / plain.mean() for own, plain in pairs]
    return max(ratios, default=np.nan)


def measure(name: str, seed: int) -> dict[str, float]:
    truth = read(name, seed)
    gapped, result = with_hidden_cells(truth, seed), {}
    imputer = bt.Imputer(n_jobs=1, random_state=seed)
    methods = {"LightGBM": lambda x: boosted_trees(x, seed), "Imputer": imputer.fit_transform}
    for title, fill in methods.items():
        started = process_time()
        filled = fill(gapped)
        result |= {
            f"{title}, s": process_time() - started,
            title: fill_error(truth, gapped, filled),
        }
    return result | {"Worst number": worst_number(truth, gapped, filled)}


def mean_table(
    measure: Callable[[str, int], dict[str, float]], names: tuple[str, ...], seeds: range
) -> str:
    """Return each table's means over the seeds, and the means of those."""
    some = with_hidden_cells(read(names[0], 0, most_rows=100), 0)
    bt.Imputer(n_models=1).fit_transform(some)  # loads the kernels
    results = pd.DataFrame(
        {name: pd.DataFrame(measure(name, x) for x in seeds).mean() for name in names}
    ).T
    results.loc["Mean"] = results.mean()
    return results.round(3).to_string()


def main(names: tuple[str, ...] = FOR_DEVELOPMENT + HELD_BACK, seeds: range = range(3)) -> None:
    print(mean_table(measure, names, seeds))
