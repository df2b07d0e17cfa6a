"""Fine-tuning: codes against PCA, classifiers on MNIST, and speed against scikit-learn.

Settings are chosen on validation rows, and the test rows are scored once. Run it on one core.
Usage: python benchmarks/fine_tuning.py [TASK ...]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from common import best_times, blas_kernels, three_sets
from models import grey_mnist
from sklearn.decomposition import PCA
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

import boltztune as bt

N_FITTED = 50_000  # MNIST's other 10,000 training rows are the validation rows


def pca_error(train: np.ndarray, test: np.ndarray, width: int) -> float:
    pca = PCA(width, svd_solver="covariance_eigh").fit(train)
    return float(np.mean((pca.inverse_transform(pca.transform(test)).clip(0, 1) - test) ** 2))


def searches(name: str) -> None:
    """The command with its defaults, timed from start to end."""
    bt.DBNAutoencoder((4, 2), n_finetune_iter=1).fit(np.eye(8))  # compiles, once for a machine
    train, test = three_sets()[name]
    for width in (100, 30):
        with tempfile.TemporaryDirectory() as folder:
            np.save(Path(folder, "train.npy"), train)
            np.save(Path(folder, "test.npy"), test)
            command = f"tune train.npy --test test.npy --kind autoencoder --code {width} --json"
            started = time.perf_counter()
            output = subprocess.run(
                [sys.executable, "-m", "boltztune", *command.split()],
                cwd=folder,
                capture_output=True,
                check=True,
            ).stdout
        seconds, result = time.perf_counter() - started, json.loads(output)
        ours, theirs = result["test_score"], pca_error(train, test, width)
        print(
            f"{name}, {width}: {ours:.4f}, PCA {theirs:.4f}, {1 - ours / theirs:.0%} below, "
            f"in {seconds:.0f} s; {result['best_params']}",
            flush=True,
        )


def timed_fit(model: Any, *data: np.ndarray) -> float:
    started = time.process_time()
    model.fit(*data)
    return time.process_time() - started


CODE_30 = {
    "n_components": (400, 200, 30),
    "batch_size": 50,
    "learning_rate": 0.1,
    "finetune_batch_size": 128,
    "finetune_weight_decay": 0.02,
    "input_noise": 0.0,
    "early_stopping": False,
    "random_state": 0,
}


def mnist_code() -> None:
    """Without pretraining, its seconds go to more epochs. Each way chooses its own rate."""
    X, _, X_test, _ = grey_mnist()
    rival, n_epochs = pca_error(X, X_test, 30), 16
    print(f"PCA: {rival:.5f}")
    for name, n_iter in ("With pretraining", 2), ("Without", 0):
        errors = {}
        for rate in (0.002, 0.005, 0.012):
            model = bt.DBNAutoencoder(**CODE_30, n_iter=n_iter, finetune_learning_rate=rate)
            model.set_params(n_finetune_iter=4).fit(X[:20_000])
            errors[rate] = model.reconstruction_error(X[N_FITTED:])
        print(f"  validation errors of short runs, by rate: {errors}")
        model.set_params(finetune_learning_rate=min(errors, key=errors.get))
        run, started = model.set_params(n_finetune_iter=n_epochs).start(X), time.process_time()
        run.advance(3 * n_iter)
        pretraining = time.process_time() - started
        run.advance()
        seconds, error = time.process_time() - started, run.snapshot().reconstruction_error(X_test)
        print(
            f"{name}: {error:.5f}, {1 - error / rival:.1%} below PCA; {n_epochs} epochs, "
            f"{seconds:.0f} s, of which {pretraining:.0f} s pretraining",
            flush=True,
        )
        n_epochs = int(np.ceil(n_epochs * seconds / (seconds - pretraining)))


def classifier(model: Any, *, validate: bool = False) -> None:
    """The settings are the best of runs with ``validate``, which never sees the test rows."""
    X, y, X_test, y_test = grey_mnist()
    if validate:
        X, y, X_test, y_test = X[:N_FITTED], y[:N_FITTED], X[N_FITTED:], y[N_FITTED:]
    seconds = timed_fit(model, X, y)
    error = 1 - model.score(X_test, y_test)
    print(f"{'Validation' if validate else 'Test'} error: {error:.2%}, trained in {seconds:.0f} s")


SHARED = {
    "batch_size": 50,
    "learning_rate": 0.05,
    "init_scale": 0.01,
    "finetune_batch_size": 128,
    "finetune_weight_decay": 0.02,
    "adversarial_noise": 0.07,
    "early_stopping": False,
    "random_state": 0,
}
CLASSIFIERS = {
    "dbn": bt.DBNClassifier(
        (500, 500), n_finetune_iter=45, finetune_learning_rate=0.005, dropout=0.15, **SHARED
    ),
    "dbm": bt.DBMClassifier(
        (500, 250), n_finetune_iter=45, finetune_learning_rate=0.003, dropout=0.15, **SHARED
    ),
}


def speed() -> None:
    """An epoch of each, in turns. Ours includes its measures; the peer has its faster units."""
    X, y, _, _ = grey_mnist()
    X, y = X[:10_000], y[:10_000]
    print(f"BLAS: {blas_kernels()}. Seconds per epoch of {len(X):,} rows:")
    dense = 1 - 0.9 * X  # no pixel is blank
    cases = [(X, sizes) for sizes in [(100, 100), (500, 500), (800, 500)]] + [(dense, (500, 500))]
    for rows, sizes in cases:
        for batch_size in (64, 200):
            ours = bt.DBNClassifier(sizes, n_iter=0, finetune_batch_size=batch_size)
            run = ours.set_params(early_stopping=False, finetune_learning_rate=0.001).start(rows, y)
            jobs = [partial(run.advance, 1)]
            for activation in ("logistic", "relu"):
                peer = MLPClassifier(sizes, activation=activation, batch_size=batch_size)
                jobs.append(partial(peer.partial_fit, rows, y, classes=np.arange(10)))
            our_time, *their_times = best_times(jobs, 3)
            their_time = min(their_times)
            print(
                f"{'MNIST' if rows is X else 'No zeros'}, {sizes}, batches of {batch_size}: "
                f"{our_time:.3f} against {their_time:.3f}, {our_time / their_time:.2f} of its time",
                flush=True,
            )


USE_A_CLASSIFIER = """
import sys, numpy, boltztune as bt
from sklearn.datasets import load_digits
X, y = load_digits(return_X_y=True)
X = numpy.where(numpy.random.default_rng(0).random(X.shape) < 0.02, numpy.nan, X / 16)
for kind in (bt.DBNClassifier, bt.DBMClassifier):
    path = f"{kind.__name__}.safetensors"
    if sys.argv[1] == "then":
        kind((64, 48, 32), n_finetune_iter=10, random_state=0).fit(X[::2], y[::2]).save(path)
    numpy.save(f"{kind.__name__}-{sys.argv[1]}.npy", bt.load(path).predict_proba(X))
"""


def stored() -> None:
    """Classifiers of the checkout that BOLTZTUNE_RELEASE names, as it and as this one use them."""
    if "BOLTZTUNE_RELEASE" not in os.environ:
        print("Skipped: set BOLTZTUNE_RELEASE to a checkout of an earlier release.")
        return
    checkouts = {"then": Path(os.environ["BOLTZTUNE_RELEASE"]), "now": Path(__file__).parents[1]}
    with tempfile.TemporaryDirectory() as folder:
        for when, checkout in checkouts.items():
            environment = os.environ | {"PYTHONPATH": str(checkout.resolve() / "src")}
            command = [sys.executable, "-c", USE_A_CLASSIFIER, when]
            subprocess.run(command, cwd=folder, env=environment, check=True)
        for kind in ("DBNClassifier", "DBMClassifier"):
            then, now = (np.load(Path(folder, f"{kind}-{when}.npy")) for when in checkouts)
            print(
                f"{kind}: {np.sum(then.argmax(1) != now.argmax(1))} of {len(now):,} predictions "
                f"differ, and no probability by more than {abs(then - now).max():.0e}"
            )


TASKS = {
    **{name.lower(): partial(searches, name) for name in ("Semeion", "MNIST", "Caltech")},
    "mnist-code": mnist_code,
    **{name: partial(classifier, model) for name, model in CLASSIFIERS.items()},
    "speed": speed,
    "stored": stored,
}
ON_REQUEST = {
    f"{name}-validation": partial(classifier, model, validate=True)
    for name, model in CLASSIFIERS.items()
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", bt.BoltztuneWarning)
    with threadpool_limits(1):
        for task in sys.argv[1:] or TASKS:
            print(f"== {task}", flush=True)
            (TASKS | ON_REQUEST)[task]()
