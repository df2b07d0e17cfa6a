"""What other hidden units, dropout and a temperature gain, under equal search budgets.

    python benchmarks/additions.py

Each model has 64 hidden units, and gets the same trials of auto on the same splits. The features
are judged by a logistic regression that has few labels, which is where a regulariser should help.
"""

import warnings

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

import boltztune as bt

RUNS, TRIALS, N_ROWS, N_LABELS = 5, 16, 1500, 150
SHARED = {"weight_decay": bt.Float(1e-6, 1e-2, log=True), "momentum": bt.Float(0, 0.9)}
FOR_BITS = SHARED | {"learning_rate": bt.Float(0.01, 1, log=True)}
FOR_REALS = SHARED | {"learning_rate": bt.Float(0.001, 0.1, log=True)}
KINDS = {
    "plain": (bt.RBM(64), FOR_BITS),
    "relu": (bt.RBM(64, hidden="relu"), FOR_REALS),
    "gaussian": (bt.RBM(64, hidden="gaussian"), FOR_REALS),
    "dropout": (bt.RBM(64), FOR_BITS | {"dropout": bt.Float(0.05, 0.5)}),
    "temperature": (bt.RBM(64), FOR_BITS | {"temperature": bt.Float(0.3, 3, log=True)}),
}


def error_of_features(model: bt.RBM, X: np.ndarray, y: np.ndarray) -> float:
    """Return the negative error rate on the scored rows, of which the first give the labels."""
    features = model.transform(X)
    features = (features - features.mean(0)) / (features.std() + 1e-9)
    head = LogisticRegression(max_iter=30).fit(features[:N_LABELS], y[:N_LABELS])
    return head.score(features[N_LABELS:], y[N_LABELS:]) - 1


def data_sets() -> dict[str, tuple[np.ndarray, np.ndarray]]:
    tables = {name: bt.load_dataset(name).train for name in ("digits", "semeion", "mnist")}
    tables = {name: table.take(slice(N_ROWS)) for name, table in tables.items()}
    return {
        name: (np.asarray(x.values, np.float32) / np.max(np.asarray(x.values)), x.labels)
        for name, x in tables.items()
    }


def main() -> None:
    warnings.simplefilter("ignore")
    objectives = "reconstruction", error_of_features
    for objective in objectives:
        settings = {"runs": RUNS, "n_trials": TRIALS, "validation": 0.3, "test": 0.25, "n_jobs": 1}
        study = bt.compare(
            data_sets(), kinds=KINDS, optimizers="auto", objective=objective, **settings
        )
        scores = study.results.pivot(index=["dataset", "run"], columns="kind", values="test_score")
        changes = (100 * (scores.div(scores["plain"], axis=0) - 1)).groupby("dataset")
        table = changes.mean().map("{:+.0f}".format) + changes.sem().map(" ± {:.0f}%".format)
        table["plain"] = scores["plain"].abs().groupby("dataset").mean().round(4)
        print(f"\n{getattr(objective, '__name__', objective)}: the change of the loss")
        print(pd.DataFrame(table)[list(KINDS)].to_string(), flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
