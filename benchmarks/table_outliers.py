"""Outlier AUC beside IsolationForest's and the neighbours', and what --explain names."""

from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from table_filling import mean_table
from table_measures import distance_to_fifth_neighbour, read, standardised, with_swaps

import boltztune as bt

TABLES = ("mammography", "ionosphere", "abalone")
TIMEOUTS = (10, 60)


def measure(name: str, seed: int) -> dict[str, float]:
    rows, swapped = read(name, seed, most_rows=20_000), None
    if "outlier" in rows:
        is_outlier = rows.pop("outlier")
    else:
        rows, swapped = with_swaps(rows, seed)
        is_outlier = swapped.notna()
    forest = IsolationForest(random_state=seed).fit(standardised(rows))
    oddness = {
        "IsolationForest": -forest.score_samples(standardised(rows)),
        "Neighbours": distance_to_fifth_neighbour(rows),
    }
    for timeout in TIMEOUTS:
        model = bt.tune(bt.RBM(), rows, timeout=timeout, n_jobs=1, random_state=seed).best_model
        explains = swapped is not None and timeout == TIMEOUTS[-1]
        scores = bt.score_rows(model, rows, explain=explains)
        oddness[f"tune, {timeout} s"] = -scores["score"]
    result = {title: roc_auc_score(is_outlier, values) for title, values in oddness.items()}
    if swapped is not None:
        result["Swapped cell named"] = (scores["column"] == swapped)[is_outlier].mean()
    return result


def main(names: tuple[str, ...] = TABLES, seeds: range = range(3)) -> None:
    print(mean_table(measure, names, seeds))
