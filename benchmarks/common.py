"""The benchmarks' data sets and timing helpers. The data comes from the usual cache."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit
from sklearn.neural_network import BernoulliRBM
from threadpoolctl import threadpool_info

from boltztune.files import load_dataset


class Split(NamedTuple):
    train: np.ndarray
    test: np.ndarray


def semeion(train_share: float = 0.3, seed: int = 0) -> Split:
    values = np.asarray(load_dataset("semeion").train.values, np.float32)
    values = values[np.random.default_rng(seed).permutation(len(values))]
    return Split(*np.split(values, [int(train_share * len(values))]))


def mnist_bits(n_train: int = 1200, seed: int = 0) -> Split:
    """Random training images and the standard test set, on above 127."""
    data = load_dataset("mnist")
    train = data.train.values[np.random.default_rng(seed).permutation(60_000)[:n_train]]
    return Split(*((images > 127).astype(np.float32) for images in (train, data.test.values)))


def caltech() -> Split:
    data = load_dataset("caltech101-silhouettes")
    return Split(*(np.asarray(table.values, np.float32) for table in (data.train, data.test)))


def three_sets(seed: int = 0) -> dict[str, Split]:
    return {"Semeion": semeion(seed=seed), "MNIST": mnist_bits(seed=seed), "Caltech": caltech()}


def peer_error(peer: BernoulliRBM, X: np.ndarray) -> float:
    rebuilt = expit(peer.transform(X) @ peer.components_ + peer.intercept_visible_)
    return float(np.mean((rebuilt - X) ** 2))


def hold_out(train: np.ndarray, batch: int, seed: int = 0) -> Split:
    """Split off about a fifth. The rest is whole batches: a short one can ruin the peer's model."""
    rows = train[np.random.default_rng(seed).permutation(len(train))]
    return Split(*np.split(rows, [len(rows) * 4 // 5 // batch * batch]))


def best_times(jobs: list[Callable[[], object]], repeats: int) -> list[float]:
    """Return each job's shortest time. They take turns, so that a disturbance hits all alike."""
    times = np.empty((repeats, len(jobs)))
    for repeat, number in np.ndindex(times.shape):
        start = time.perf_counter()
        jobs[number]()
        times[repeat, number] = time.perf_counter() - start
    return times.min(0).tolist()


def blas_kernels() -> str:
    """Name the BLAS kernels in use, which decide how fast the peers are."""
    names = {f"{x['internal_api']} {x.get('architecture')}" for x in threadpool_info()}
    return ", ".join(sorted(name for name in names if not name.startswith("openmp")))
