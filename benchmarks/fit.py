"""Whole ``fit`` calls beside scikit-learn's BernoulliRBM on float32, on one thread.

Our model has every default on (shuffling, centering, momentum, decay, history). The peer gets the
learning rate that is best on validation rows. Usage: python benchmarks/fit.py [--quick]
"""

import sys
import warnings
from statistics import geometric_mean

import numpy as np
from common import Split, best_times, blas_kernels, hold_out, peer_error, three_sets
from sklearn.neural_network import BernoulliRBM
from threadpoolctl import threadpool_limits

import boltztune as bt
from boltztune.models import compile_kernels

PEER_RATES = 0.01, 0.02, 0.05, 0.1, 0.2, 0.3
OPTIONS = {"hidden": "relu"}, {"hidden": "gaussian"}, {"dropout": 0.2}


def best_peer(train: np.ndarray, **shape: int) -> BernoulliRBM:
    fitting, validation = hold_out(train, shape["batch_size"])
    peers = [BernoulliRBM(learning_rate=x, random_state=0, **shape) for x in PEER_RATES]
    return min(peers, key=lambda peer: peer_error(peer.fit(fitting), validation))


def race(name: str, data: Split, hidden: int, batch: int, algorithms: list[str]) -> float:
    """Print a line for each algorithm, and return the first one's speed-up."""
    shape = {"n_components": hidden, "batch_size": batch, "n_iter": 10}
    peer = best_peer(data.train, **shape)
    ours = [bt.RBM(algorithm=algorithm, random_state=0, **shape) for algorithm in algorithms]
    jobs = [lambda model=model: model.fit(data.train) for model in (peer, *ours)]
    theirs, *times = best_times(jobs, repeats=7 if hidden <= 100 else 3)
    for model, seconds in zip(ours, times, strict=True):
        print(
            f"{name:16}{hidden:7}{batch:6}{model.algorithm:>6}"
            f"{1000 * seconds:9.1f}{model.reconstruction_error(data.test):8.4f}"
            f"{1000 * theirs:12.1f}{peer_error(peer, data.test):8.4f}{theirs / seconds:8.1f}×",
            flush=True,
        )
    return theirs / times[0]


def race_options(name: str, data: Split) -> None:
    """The peer has none of these options, so it runs as it is, at the same size."""
    peer = best_peer(data.train, n_components=100, batch_size=20, n_iter=10)
    ours = [bt.RBM(100, random_state=0, **options) for options in OPTIONS]
    theirs, *times = best_times([lambda x=x: x.fit(data.train) for x in (peer, *ours)], repeats=5)
    print(f"{name:16}", *(f"{x} {theirs / t:.1f}×" for x, t in zip(OPTIONS, times, strict=True)))


def main() -> None:
    warnings.simplefilter("ignore", bt.BoltztuneWarning)  # of modes that so short a pcd loses
    compile_kernels()
    sets, every = three_sets(), ["cd", "pcd", "fpcd"]
    print(f"BLAS: {blas_kernels()}")
    print("data             hidden batch  rule  ours ms   error  sklearn ms   error speed-up")
    ratios = [race(name, data, 100, 20, every) for name, data in sets.items()]
    print(f"Geometric mean of the default, cd: {geometric_mean(ratios):.1f}×")
    for name, data in sets.items():
        race_options(name, data)
    for name, data in sets.items():
        first = bt.RBM(100, random_state=0).fit(data.train)
        race(f"{name} layer 2", Split(*map(first.transform, data)), 100, 20, every)
    if "--quick" in sys.argv:
        return
    for hidden, batch in (25, 20), (500, 20), (1000, 100):
        for name, data in sets.items():
            race(name, data, hidden, batch, every)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
