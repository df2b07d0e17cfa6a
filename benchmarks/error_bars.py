"""Whether the error bars of log Z hold, and how often an estimate is trusted.

Usage: python benchmarks/error_bars.py [known] [defaults] [seeds] [--seed N]

known     Models whose log Z is known. 95% of the trusted estimates should lie within three errors.
defaults  What a default ``RBM().fit`` gives on the papers' sets. 80% should be trusted.
seeds     Three estimates for each of two models with 300 hidden units. They should agree.

BOLTZTUNE_DATA must hold the papers' sets, and density/NAME.train.data.gz.
"""

import argparse
import os
import time
import warnings
from collections.abc import Iterator
from itertools import combinations, product
from pathlib import Path
from typing import Any

import numpy as np
from common import caltech, mnist_bits, semeion
from scipy import linalg

import boltztune as bt
from boltztune.files import load_dataset

DATA = Path(os.environ.get("BOLTZTUNE_DATA", "."))
TRAININGS: dict[str, dict[str, Any]] = {
    "cd": {"algorithm": "cd", "n_iter": 30},
    "pcd": {"algorithm": "pcd", "n_iter": 30},
    "ptt": {"algorithm": "ptt", "n_iter": 20, "batch_size": 100, "learning_rate": 0.5},
}
SIDE_BY_SIDE = [  # the data, the training, and how many machines of how many columns and units
    ("Semeion", "cd", 30, 20, 10),
    ("Semeion", "pcd", 25, 24, 12),
    ("Semeion", "cd", 6, 100, 12),
    ("Semeion", "ptt", 8, 40, 10),
    ("MNIST", "cd", 32, 16, 10),
    ("MNIST", "pcd", 10, 80, 12),
    ("MNIST", "cd", 4, 150, 14),
    ("Caltech", "cd", 25, 20, 12),
    ("Caltech", "cd", 8, 100, 12),
    ("Caltech", "pcd", 4, 150, 14),
    ("dna", "pcd", 40, 12, 8),
    ("mushrooms", "cd", 6, 40, 12),
]


def data_sets(rng: np.random.Generator) -> dict[str, np.ndarray]:
    sets = {"Semeion": semeion(0.8).train, "MNIST": mnist_bits().train, "Caltech": caltech().train}
    for name in ("dna", "mushrooms", "plants", "accidents", "baudio"):
        sets[name] = np.loadtxt(DATA / "density" / f"{name}.train.data.gz", delimiter=",")
    for count in (5, 20):
        centres = rng.random((count, 100)) < 0.5
        rows = centres[rng.integers(count, size=2000)] ^ (rng.random((2000, 100)) < 0.05)
        sets[f"{count} clusters"] = rows
    return {name: rng.permutation(rows)[:2000].astype("f") for name, rows in sets.items()}


def trained(n_hidden: int, algorithm: str, X: np.ndarray, rng: np.random.Generator) -> bt.RBM:
    return bt.RBM(n_hidden, random_state=rng.integers(2**31), **TRAININGS[algorithm]).fit(X)


def side_by_side(
    parts: list[bt.RBM], blocks: list[np.ndarray], rng: np.random.Generator
) -> tuple[bt.RBM, np.ndarray]:
    """Return one machine of these independent ones, with its units shuffled, and its rows."""
    weights = linalg.block_diag(*(part.components_ for part in parts))
    hidden, visible = map(rng.permutation, weights.shape)
    X = np.hstack(blocks)[:, visible]
    model = bt.RBM(len(hidden), n_iter=0).fit(X)
    model.components_ = weights[hidden][:, visible]
    model.intercept_visible_ = np.concatenate([x.intercept_visible_ for x in parts])[visible]
    model.intercept_hidden_ = np.concatenate([x.intercept_hidden_ for x in parts])[hidden]
    return model, X


def known_models(rng: np.random.Generator) -> Iterator[tuple[str, bt.RBM, np.ndarray, float]]:
    def exact(model: bt.RBM, X: np.ndarray) -> float:
        return model.log_likelihood(X[:1], method="exact").log_z

    sets = data_sets(rng)
    for (name, X), algorithm in product(sets.items(), TRAININGS):
        model = trained(16, algorithm, X, rng)
        yield f"{name}, {algorithm}", model, X, exact(model, X)
    for name, algorithm, count, n_columns, n_hidden in SIDE_BY_SIDE:
        varied = sets[name][:, sets[name].std(0) > 0.25]
        blocks = [rng.permutation(rng.permutation(varied.T)[:n_columns].T) for _ in range(count)]
        parts = [trained(n_hidden, algorithm, X, rng) for X in blocks]
        log_z = sum(map(exact, parts, blocks))
        yield f"{count} of {name}, {algorithm}", *side_by_side(parts, blocks, rng), log_z


def estimate(name: str, model: bt.RBM, X: Any, shift: float = 0, **options: Any) -> bt.Likelihood:
    started = time.process_time()
    found = model.log_likelihood(X, **options)
    shown = f"{found.log_z - shift:+.3f} off" if shift else f"{found.value:.2f}"
    print(
        f"{name:24} {model.components_.shape!s:11} {found.method:6} {shown} ± {found.stderr:.3f}"
        f"{'' if found.is_trusted else ', not trusted'} ({time.process_time() - started:.1f} s)",
        flush=True,
    )
    return found


def known(seed: int) -> None:
    errors: dict[str, list[float]] = {"ais": [], "ladder": []}
    for name, model, X, log_z in known_models(np.random.default_rng(seed)):
        for method in ["ais", "ladder"] if model.fitted_.equilibrium else ["ais"]:
            found = estimate(name, model, X, log_z, method=method, random_state=seed)
            off = abs(found.log_z - log_z) / found.stderr
            errors[method].append(off if found.is_trusted else np.nan)
    for method, offs in errors.items():
        print(
            f"{method}: {np.isfinite(offs).sum()} of {len(offs)} are trusted, and "
            f"{np.less_equal(offs, 3).sum()} of those lie within three errors. "
            f"The worst is {np.nanmax(offs):.1f} errors off."
        )


def defaults(seed: int) -> None:
    sets = {"Semeion": semeion(1).train, "Caltech": caltech().train}
    sets["MNIST"] = load_dataset("mnist").train.values / np.float32(255)
    are_trusted = [
        estimate(f"{name}, seed {own}", bt.RBM(random_state=own).fit(X), X[:2000]).is_trusted
        for (name, X), own in product(sets.items(), range(4 * seed, 4 * seed + 4))
    ]
    print(f"{sum(are_trusted)} of {len(are_trusted)} default models are trusted.")


def seeds(seed: int) -> None:
    for name, data in {"MNIST": mnist_bits(), "Caltech": caltech()}.items():
        model = bt.RBM(300, algorithm="cd", random_state=seed).fit(data.train)
        found = [estimate(name, model, data.test, random_state=own) for own in range(3)]
        pairs = combinations(found, 2)
        worst = max(abs(x.value - y.value) / np.hypot(x.stderr, y.stderr) for x, y in pairs)
        print(f"Two seeds differ by at most {worst:.1f} errors.")


if __name__ == "__main__":
    tasks = {task.__name__: task for task in (known, defaults, seeds)}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(tasks))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    warnings.simplefilter("ignore", bt.BoltztuneWarning)
    for task in options.tasks:
        tasks[task](options.seed)
