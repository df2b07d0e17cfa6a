"""How well boosted trees tell drawn rows from real ones, beside sequential CART."""

import pandas as pd
from table_filling import FOR_DEVELOPMENT, mean_table
from table_measures import copied_share, detection_auc, read, sequential_cart

import boltztune as bt

SECONDS = 30
LARGER_LEAVES = (10, 20, 40)


def measure(name: str, seed: int) -> dict[str, float]:
    rows = read(name, seed).dropna()
    half = len(rows) // 2
    train, other = rows[:half], rows[half : 2 * half]
    model = bt.tune(bt.RBM(), train, timeout=SECONDS, n_jobs=1, random_state=seed).best_model
    drawn: dict[str, pd.DataFrame] = {
        "tune": model.sample(half, random_state=seed),
        "CART": sequential_cart(train, half, seed),
    }
    result = {title: detection_auc(other, table, seed) for title, table in drawn.items()}
    for leaf in LARGER_LEAVES:
        table = sequential_cart(train, half, seed, leaf)
        result[f"CART, leaves of {leaf}"] = detection_auc(other, table, seed)
    for title, table in (drawn | {"other half": other}).items():
        result[f"Copied, {title}"] = copied_share(train, table)
    return result


def main(names: tuple[str, ...] = FOR_DEVELOPMENT, seeds: range = range(3)) -> None:
    print(mean_table(measure, names, seeds))
