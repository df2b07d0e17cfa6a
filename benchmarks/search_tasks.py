"""The eight tasks of ``searching.py``. The search was developed on the first three.

Single runs of the next two prompted corrections too, so the last three are the cleanest test.

BOLTZTUNE_DATA must hold density/NAME.{train,valid,test}.data.gz and tables/NAME.csv.gz.
"""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import table_measures
from common import caltech, mnist_bits, semeion

import boltztune as bt


class Job(NamedTuple):
    """The arguments of ``tune``."""

    estimator: Any
    X: Any
    y: Any = None
    objective: str = "reconstruction"
    validation: Any = 0.2
    test: Any = 0.2


def rbm(seed: int) -> Job:
    train, test = mnist_bits(5000, seed)
    return Job(bt.RBM(), train, test=test)


def dbn(seed: int) -> Job:
    train, test = caltech()
    return Job(bt.DBN(), train, test=test)


def autoencoder(seed: int) -> Job:
    train, test = semeion(0.7, seed)
    return Job(bt.DBNAutoencoder(), train, test=test)


def table(name: str, seed: int) -> Job:
    return Job(bt.RBM(), table_measures.read(name, seed), objective="imputation", test=0.3)


def density(name: str) -> Job:
    folder = Path(os.environ["BOLTZTUNE_DATA"]) / "density"
    train, valid, test = (
        np.loadtxt(folder / f"{name}.{part}.data.gz", np.uint8, delimiter=",")
        for part in ("train", "valid", "test")
    )
    return Job(bt.RBM(), train, None, "likelihood", valid, test)


def classifier(seed: int) -> Job:
    data = bt.load_dataset("mnist")
    train, test = data.train.take(np.random.default_rng(seed).permutation(60_000)[:5000]), data.test
    X, X_test = (np.float32(part.values / 255) for part in (train, test))
    return Job(bt.DBNClassifier(), X, train.labels, "accuracy", test=(X_test, test.labels))


TASKS = {
    "rbm": rbm,
    "dna": lambda _: density("dna"),
    "classifier": classifier,
    "dbn": dbn,
    "autoencoder": autoencoder,
    "soybean": lambda seed: table("soybean", seed),
    "credit": lambda seed: table("credit", seed),
    "plants": lambda _: density("plants"),
}


def loss(objective: str, score: float) -> float:
    """Return an error, an error rate or a negative log-likelihood."""
    return {"accuracy": 1 - score, "likelihood": -score}.get(objective, score)
