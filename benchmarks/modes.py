"""Whether default samples have the data's classes in their shares, and are no copies.

    BOLTZTUNE_DATA=... python benchmarks/modes.py [--picture FILE]

The samples are model-labelled, by a classifier that has seen only real rows. Nearness is their mean
distance to the nearest training row, over that of held-out rows.
"""

import argparse
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.image import imsave
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import pairwise_distances_argmin_min

import boltztune as bt

N_SAMPLES, N_SHOWN = 3000, 30


def data_sets() -> Iterator[tuple[str, np.ndarray, np.ndarray, int]]:
    """Yield bits in random order, their classes, and how many of them are for training."""
    rng = np.random.default_rng(1)
    classes, centres = rng.integers(8, size=2500), rng.random((8, 100)) < 0.5
    yield "clusters", centres[classes] ^ (rng.random((2500, 100)) < 0.08), classes, 2000
    for name, threshold, n_train in ("digits", 7, 1400), ("mnist", 127, 3000):
        table = bt.load_dataset(name).train
        table = table.take(rng.permutation(len(table))[: n_train + 500])
        yield name, table.values > threshold, table.labels, n_train


def tuned(rows: np.ndarray, objective: str) -> bt.RBM:
    return bt.tune(bt.RBM(), rows, objective=objective, n_trials=6, random_state=0).best_model


FITS = {
    **{x: bt.RBM(algorithm=x, random_state=0).fit for x in ("cd", "pcd", "ptt", "pl")},
    "DBN": bt.DBN(random_state=0).fit,
    "DBM": bt.DBM(random_state=0).fit,
    "tune": partial(tuned, objective="reconstruction"),
}


def main(picture: Path | None = None, most_sets: int = 3) -> None:
    records, strips = [], []
    for (name, rows, classes, n_train), _ in zip(data_sets(), range(most_sets), strict=False):
        train, held_out = rows[:n_train].astype(np.float32), rows[n_train:].astype(np.float32)
        judge = LogisticRegression(C=0.3).fit(train, classes[:n_train])
        shares = np.bincount(classes[:n_train]) / n_train
        usual = pairwise_distances_argmin_min(held_out, train)[1].mean()
        for title, fit in FITS.items():
            with tempfile.TemporaryDirectory() as folder:
                fit(train).save(path := Path(folder, "model.safetensors"))
                samples = np.asarray(bt.load(path).sample(N_SAMPLES, random_state=0), np.float32)
            found = np.bincount(judge.predict(samples), minlength=len(shares)) / N_SAMPLES
            nearness = pairwise_distances_argmin_min(samples, train)[1].mean() / usual
            records.append((name, title, abs(found - shares).sum() / 2, nearness))
            if name == "mnist":
                strips.append(np.hstack(samples[:N_SHOWN].reshape(-1, 28, 28)))
    frame = pd.DataFrame(records, columns=["data", "model", "total variation", "nearness"])
    print(frame.pivot_table(index="model", columns="data", sort=False).round(3).to_string())
    if picture is not None:
        imsave(picture, np.vstack(strips), cmap="gray")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", type=Path, help="a .png file for a row of digits per model")
    warnings.simplefilter("ignore")
    main(parser.parse_args().picture)
