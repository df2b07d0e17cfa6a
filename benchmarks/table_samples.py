"""Drawn rows beside sequential CART's: how easily they are detected, and what they give away."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from table_filling import FOR_DEVELOPMENT, HELD_BACK, mean_table
from table_measures import detection_auc, disclosure, read, sequential_cart

import boltztune as bt

LEAVES = (5, 10, 20)
FEW_ROWS, N_DRAWN, SPLITS_OF_FEW_ROWS = 200, 2000, 3


def halves(name: str, seed: int, most: int = 10**9) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Each half trains in turn, so that one which happens to lie more central cancels out."""
    rows = read(name, seed).dropna()
    half = min(len(rows) // 2, most)
    yield rows[:half], rows[half : 2 * half]
    yield rows[half : 2 * half], rows[:half]


def drawn_by_all(train: pd.DataFrame, seed: int, leaves: tuple[int, ...]) -> dict:
    ours = bt.Imputer(n_models=1, n_jobs=1, random_state=seed).fit(train).sample(N_DRAWN)
    return {"ours": ours} | {f"CART {x}": sequential_cart(train, N_DRAWN, seed, x) for x in leaves}


def detection(name: str, seed: int) -> dict[str, float]:
    train, other = next(halves(name, seed))
    tables = drawn_by_all(train, seed, LEAVES)
    return {title: detection_auc(other, x[: len(other)], seed) for title, x in tables.items()}


def disclosed(name: str, seed: int) -> dict[str, float]:
    splits = [("", x) for x in halves(name, seed)]
    for own in range(SPLITS_OF_FEW_ROWS * seed, SPLITS_OF_FEW_ROWS * (seed + 1)):
        splits += [(f" at {FEW_ROWS}", x) for x in halves(name, own, FEW_ROWS)]
    records = [
        {f"{measure}{size}, {title}": value}
        for size, (train, other) in splits
        for title, table in drawn_by_all(train, seed, LEAVES[1:2]).items()
        for measure, value in zip(("Nearer", "AUC"), disclosure(train, other, table), strict=True)
    ]
    return pd.DataFrame(records).mean().to_dict()


def simulated(seed: int) -> dict[str, float]:
    """Salaries with cents, and a bonus that is correlated with them at 0.986."""
    rng = np.random.default_rng(seed)
    x, noise = rng.normal(size=(2, FEW_ROWS))
    bonus = 0.986 * x + (1 - 0.986**2) ** 0.5 * noise
    table = pd.DataFrame({"salary": 50_000 + 9000 * x, "bonus": 5000 + 900 * bonus}).round(2)
    table["team"] = rng.choice(list("abcd"), FEW_ROWS)
    drawn = bt.Imputer(n_models=1, n_jobs=1, random_state=seed).fit(table).sample(10_000)
    amounts = [x[["salary", "bonus"]] for x in (drawn, table)]
    return {
        "Real amounts, %": 100 * amounts[0].isin(amounts[1].to_dict("list")).mean(axis=None),
        "Correlation, drawn": amounts[0].corr().iloc[0, 1],
        "real": amounts[1].corr().iloc[0, 1],
    }


def main(names: tuple[str, ...] = FOR_DEVELOPMENT + HELD_BACK, seeds: range = range(3)) -> None:
    for measure in (detection, disclosed):
        print(mean_table(measure, names, seeds), flush=True)
    print(pd.DataFrame(map(simulated, seeds)).round(4).to_string())
