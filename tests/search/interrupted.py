"""Calls that rely on defaults, and the folders that the first release left when they were stopped.

They were written by python -m tests.search.interrupted DIR with that release, in which Store was
in boltztune.search.store.
"""

import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from unittest import mock

import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import boltztune as bt
from boltztune.cli.app import run
from boltztune.results.store import Store
from tests.search.helpers import SMALL_SPACE, noisy_prototypes

SURVEY = Path(__file__).parents[1] / "compatibility" / "format-1" / "survey.csv"
N_KEPT = 6


@contextmanager
def stopped_after(n_trials):
    """Press Ctrl-C once a search has stored so many trials."""
    add, numbers = Store.add, []

    def add_then_stop(store, search, trials, *rest):
        add(store, search, trials, *rest)
        numbers.extend(trials)
        if len(numbers) >= n_trials:
            raise KeyboardInterrupt

    with mock.patch.object(Store, "add", add_then_stop), suppress(KeyboardInterrupt):
        yield


def survey():
    return pd.read_csv(SURVEY, dtype=str, keep_default_na=False)


def table(out, model=None):
    return bt.tune(model or bt.RBM(), survey(), n_trials=14, n_jobs=1, out=out)


def command(out):
    return run(["tune", str(SURVEY), "--algorithm", "cd", "--trials", "9", "--out", str(out)])


def timeout(out):
    return bt.tune(bt.RBM(), noisy_prototypes()[0], timeout=600, n_jobs=1, out=out)


def pipeline(out):
    model = make_pipeline(bt.RBM(4), LogisticRegression())
    space = {"rbm__learning_rate": bt.Float(0.01, 1)}
    return bt.tune(model, *noisy_prototypes(), space=space, n_trials=8, n_jobs=1, out=out)


def study(out, runs=1):
    settings = {"optimizers": "auto,random", "space": SMALL_SPACE, "timeout": 600, "n_jobs": 1}
    return bt.compare(noisy_prototypes()[0], runs=runs, out=out, **settings)


def write(folder):
    for call in (table, command, timeout, pipeline):
        with stopped_after(N_KEPT):
            call(folder / call.__name__)
    study(folder / "study")
    for path in folder.glob("*/**/*"):
        if path.is_file() and path.name != "study.sqlite":
            path.unlink()


if __name__ == "__main__":
    write(Path(sys.argv[1]))
