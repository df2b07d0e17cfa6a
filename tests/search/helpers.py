from contextlib import contextmanager, suppress
from unittest import mock

import numpy as np

import boltztune as bt
from boltztune.results.store import Store

SMALL_SPACE = {
    "n_components": bt.Int(2, 12),
    "learning_rate": bt.Float(0.3, 1, log=True),
    "n_iter": 8,
}


def noisy_prototypes(n_rows=200, n_columns=20, seed=0):
    """Rows of bits, each one of three patterns with a tenth of it flipped, and which pattern."""
    rng = np.random.default_rng(seed)
    patterns = rng.random((3, n_columns)) < 0.5
    classes = rng.integers(3, size=n_rows)
    flips = rng.random((n_rows, n_columns)) < 0.1
    return (patterns[classes] ^ flips).astype(np.uint8), classes


def timeless(table):
    return table.drop(columns="seconds")


@contextmanager
def stopped_after(count, what="trials"):
    """Press Ctrl-C once a search has stored so many trials, or trainings after its trials."""
    add, stored = Store.add, []

    def add_then_stop(store, search, trials, trainings, seconds):
        add(store, search, trials, trainings, seconds)
        stored.extend(trials if what == "trials" else trainings)
        if len(stored) >= count:
            raise KeyboardInterrupt

    with mock.patch.object(Store, "add", add_then_stop), suppress(KeyboardInterrupt):
        yield
