"""How good the models get: likelihood, learning from few labels, and imputation.

Each task picks among its candidate settings on validation rows, and then scores the test rows
once. Usage: python benchmarks/models.py [TASK ...]
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from common import mnist_bits, semeion
from sklearn.impute import KNNImputer

import boltztune as bt

CAREFUL = {"learning_rate_schedule": "linear", "init_scale": 0.01, "random_state": 0}


def choose(build: Callable[..., Any], candidates: list[dict], loss: Callable[[Any], float]) -> Any:
    """Return the settings with the lowest validation loss, and their model."""
    results = []
    for settings in candidates:
        started = time.process_time()
        model = build(**settings)
        seconds = time.process_time() - started
        results.append((loss(model), settings, model))
        print(f"  {settings}: validation loss {results[-1][0]:.4f}, trained in {seconds:.0f} s")
    return min(results, key=lambda result: result[0])[1:]


def mnist_16() -> None:
    train, test = mnist_bits(60_000)

    def build(rows: np.ndarray, **settings: Any) -> bt.RBM:
        options = {"algorithm": "pcd", "batch_size": 100, "n_iter": 50, "weight_decay": 0}
        return bt.RBM(16, **options, **CAREFUL, **settings).fit(rows)

    _, model = choose(
        partial(build, train[:50_000]),
        [{"learning_rate": rate} for rate in (0.05, 0.1)],
        lambda model: -model.log_likelihood(train[50_000:]).value,
    )
    print(f"Test log-likelihood: {model.log_likelihood(test, method='exact').value:.2f}")


def grey_mnist() -> tuple[np.ndarray, ...]:
    data = bt.load_dataset("mnist")
    train, test = (table.values / np.float32(255) for table in (data.train, data.test))
    return train, data.train.labels, test, data.test.labels


def few_labels() -> None:
    """The 1,000 labels include the 200 that choose the settings."""
    X, y, X_test, y_test = grey_mnist()
    known, valid = np.split(np.random.default_rng(0).permutation(len(X))[:1000], [800])
    labels = np.full(len(X), -1)
    labels[known] = y[known]

    def build(n_iter: int, **settings: Any) -> bt.DBNClassifier:
        options = {"batch_size": 50, "learning_rate": 0.05, "init_scale": 0.05, "dropout": 0.3}
        model = bt.DBNClassifier((300, 300), n_iter=n_iter, unlabelled=-1, random_state=0)
        model.set_params(**options, **settings)
        return model.fit(X, labels, X_valid=X[valid], y_valid=y[valid])

    for name, n_iter in ("with", 8), ("without", 0):
        _, model = choose(
            partial(build, n_iter),
            [{"finetune_learning_rate": rate} for rate in (0.001, 0.004)],
            lambda model: 1 - model.score(X[valid], y[valid]),
        )
        print(f"Test error {name} pretraining: {1 - model.score(X_test, y_test):.2%}")


def semeion_gaps() -> None:
    train, test = semeion(0.8)

    def share_of_means_error(
        fill: Callable[..., Any], known: np.ndarray, rows: np.ndarray
    ) -> float:
        hidden = np.random.default_rng(0).random(rows.shape) < 0.2
        guesses = fill(np.where(hidden, np.nan, rows)), known.mean(0)
        ours, means = (np.square(guess - rows)[hidden].mean() for guess in guesses)
        return ours / means

    def build(rows: np.ndarray, **settings: Any) -> bt.RBM:
        return bt.RBM(500, n_iter=100, **CAREFUL, **settings).fit(rows)

    fitting, valid = np.split(train, [1020])
    settings, _ = choose(
        partial(build, fitting),
        [{"learning_rate": x, "weight_decay": y} for x in (0.03, 0.06) for y in (1e-5, 1e-4)],
        lambda model: share_of_means_error(model.impute, fitting, valid),
    )
    fills = {
        "RBM": build(train, **settings).impute,
        "KNNImputer": KNNImputer().fit(train).transform,
    }
    for name, fill in fills.items():
        print(f"{name}: {share_of_means_error(fill, train, test):.3f} of the column means' error")


TASKS = {
    "mnist-16": mnist_16,
    "few-labels": few_labels,
    "semeion-gaps": semeion_gaps,
}

if __name__ == "__main__":
    for task in sys.argv[1:] or TASKS:
        print(f"== {task}", flush=True)
        TASKS[task]()
