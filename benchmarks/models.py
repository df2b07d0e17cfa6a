"""How good the models get: likelihood, classification, joint training and imputation.

Each task picks among its candidate settings on validation rows, and then scores the test rows
once. Usage: python benchmarks/models.py [TASK ...]
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from common import mnist_bits, semeion
from scipy.special import logsumexp
from sklearn.impute import KNNImputer

import boltztune as bt
from boltztune.files.pictures import write_picture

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


def caltech_likelihood() -> None:
    data = bt.load_dataset("caltech101-silhouettes")
    options = {"algorithm": "pcd", "gibbs_steps": 5, "batch_size": 50, "n_iter": 200}
    check = {"n_temperatures": 10_000, "n_chains": 20, "reverse": False}
    _, model = choose(
        lambda **x: bt.RBM(500, learning_rate=0.02, **options, **CAREFUL, **x).fit(
            data.train.values
        ),
        [{"weight_decay": decay} for decay in (1e-5, 3e-5)],
        lambda model: -model.log_likelihood(data.valid.values, **check).value,
    )
    long = {"n_temperatures": 50_000, "n_chains": 34}
    runs = [model.log_likelihood(data.test.values, **long, random_state=seed) for seed in range(3)]
    for run in runs:
        print(f"  AIS {run.value:.2f} ± {run.stderr:.2f}, reverse {run.reverse:.2f}")
    pooled = runs[0].value + runs[0].log_z - logsumexp([run.log_z for run in runs], b=1 / 3)
    reverse = np.mean([run.reverse for run in runs])
    print(f"Test log-likelihood, pooled: {pooled:.2f}; reverse AIS: {reverse:.2f}")


def grey_mnist() -> tuple[np.ndarray, ...]:
    data = bt.load_dataset("mnist")
    train, test = (table.values / np.float32(255) for table in (data.train, data.test))
    return train, data.train.labels, test, data.test.labels


def classifier(kind: type) -> None:
    X, y, X_test, y_test = grey_mnist()
    pretraining = {"n_iter": 20, "batch_size": 50, "learning_rate": 0.05, "init_scale": 0.01}
    tuning = {"n_finetune_iter": 40, "finetune_learning_rate": 0.003, "finetune_batch_size": 128}
    _, model = choose(
        lambda **x: kind((800, 500), **pretraining, **tuning, **x, random_state=0).fit(
            X[:55_000], y[:55_000], X_valid=X[55_000:], y_valid=y[55_000:]
        ),
        [{"dropout": 0.3}],
        lambda model: 1 - model.score(X[55_000:], y[55_000:]),
    )
    print(f"Test error: {1 - model.score(X_test, y_test):.2%}")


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


def joint_dbm() -> None:
    """The greedy stage is tuned for the bound by itself, so that it is a fair rival."""
    train, test = mnist_bits(60_000)
    effort = {"n_temperatures": 10_000, "n_chains": 50}

    def build(**settings: Any) -> bt.DBM:
        model = bt.DBM((400, 100), batch_size=100, learning_rate=0.05, n_iter=10, **CAREFUL)
        return model.set_params(**settings).fit(train[:55_000])

    def loss(model: bt.DBM) -> float:
        return -model.log_likelihood(train[55_000:], n_chains=30, reverse=False).value

    candidates = [{"algorithm": x, "centering": y} for x in ("cd", "pcd") for y in (False, True)]
    settings, greedy = choose(build, candidates, loss)
    _, joint = choose(build, [settings | {"n_joint_iter": 10, "joint_learning_rate": 0.02}], loss)
    for name, model in ("greedy", greedy), ("joint", joint):
        bound = model.log_likelihood(test, **effort)
        estimate = f"{bound.value:.1f} ± {bound.stderr:.1f}"
        print(f"Test bound, {name}: {estimate} ({bound.reverse:.1f} reverse)")
    path = Path("dbm-samples.png")
    write_picture(joint.sample(64, probabilities=True, random_state=0), (28, 28), path)
    print(f"Samples: {path}")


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
    "caltech": caltech_likelihood,
    "dbn-classifier": partial(classifier, bt.DBNClassifier),
    "dbm-classifier": partial(classifier, bt.DBMClassifier),
    "few-labels": few_labels,
    "joint-dbm": joint_dbm,
    "semeion-gaps": semeion_gaps,
}

if __name__ == "__main__":
    for task in sys.argv[1:] or TASKS:
        print(f"== {task}", flush=True)
        TASKS[task]()
