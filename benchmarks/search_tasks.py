"""The five tasks of ``searching.py``: each a model, its rows and an objective."""

from functools import cache
from typing import Any

import numpy as np
from common import caltech, mnist_bits
from scipy import sparse
from sklearn.datasets import load_breast_cancer

import boltztune as bt
from boltztune.search.given_rows import as_table
from boltztune.search.source import Source


def documents() -> sparse.csr_array:
    """1,000 short documents over 1,000 words, each mixing two of 20 topics."""
    rng = np.random.default_rng(0)
    topics = rng.dirichlet(np.full(1000, 0.02), 20)
    mixtures = topics[rng.integers(20, size=(1000, 2))].mean(1)
    return sparse.csr_array(rng.multinomial(60, mixtures) > 0, dtype=np.float32)


@cache
def task_named(name: str) -> tuple[Any, Source, str]:
    if name == "breast cancer":
        table = as_table(load_breast_cancer(as_frame=True).data, None)
        return bt.RBM(), Source(table, 0.2, 0.2, encode=True), "imputation"
    if name == "sparse":
        source = Source(as_table(documents(), None), 0.2, 0.2, encode=False)
        return bt.RBM(), source, "reconstruction"
    train, test = caltech() if name == "Caltech" else mnist_bits()
    if name == "Caltech":
        train = train[np.random.default_rng(0).permutation(len(train))[:1000]]
    source = Source(as_table(train, None), 0.2, as_table(test, None), encode=False)
    model = bt.DBN() if name == "MNIST DBN" else bt.RBM()
    return model, source, "likelihood" if name == "Caltech" else "reconstruction"


TASKS = ("MNIST RBM", "MNIST DBN", "Caltech", "breast cancer", "sparse")
