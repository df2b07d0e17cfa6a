"""Draws machines.svg and overview.png beside this file."""

from itertools import pairwise, product
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits

import boltztune as bt

HERE, BLUE = Path(__file__).parent, "#2b6cb0"
MACHINES = {
    "Restricted Boltzmann\nmachine (RBM)": (4, 3),
    "Deep belief\nnetwork (DBN)": (4, 3, 3, 3),
    "Deep Boltzmann\nmachine (DBM)": (4, 3, 3, 3),
}


def machines():
    figure, panels = plt.subplots(1, 3, figsize=(8, 3.2), layout="constrained")
    for panel, (name, widths) in zip(panels, MACHINES.items(), strict=True):
        layers = [[(x - (n - 1) / 2, y) for x in range(n)] for y, n in enumerate(widths)]
        for level, (below, above) in enumerate(pairwise(layers)):
            style = "-|>" if "DBN" in name and level < len(widths) - 2 else "-"
            line = {"arrowstyle": style, "color": "0.45", "shrinkA": 9, "shrinkB": 9, "lw": 0.8}
            for end, start in product(below, above):
                panel.annotate("", end, start, arrowprops=line)
        for level, units in enumerate(layers):
            panel.scatter(*np.transpose(units), 280, "white" if level else BLUE, edgecolors=BLUE)
            if name.startswith("Restricted"):
                panel.text(-1.9, level, "hidden" if level else "visible", ha="right", va="center")
        panel.set(title=name, xlim=(-2, 2), ylim=(-0.3, 3.3))
        panel.axis("off")
    figure.savefig(HERE / "machines.svg", metadata={"Date": None})


def overview(count=14):
    X = load_digits().data / 16
    train, unseen = X[count:], X[:count]
    model = bt.tune(bt.RBM(), train, objective="imputation").best_model
    gapped = np.where(np.random.default_rng(0).random(unseen.shape) < 0.4, np.nan, unseen)
    rows = {
        "Unseen digits": unseen,
        "With gaps": gapped,
        "Filled": model.impute(gapped),
        "New samples": model.sample(count, probabilities=True, random_state=0),
    }
    figure, panels = plt.subplots(len(rows), figsize=(8, 2.2), layout="constrained")
    colours = plt.colormaps["gray_r"].with_extremes(bad="#f6ad55")
    for panel, (name, images) in zip(panels, rows.items(), strict=True):
        strip = np.hstack([np.pad(x.reshape(8, 8), ((0, 0), (0, 1))) for x in images])
        panel.imshow(strip, colours, vmin=0, vmax=1)
        panel.text(-2, 3.5, name, ha="right", va="center")
        panel.axis("off")
    figure.savefig(HERE / "overview.png", dpi=110)


if __name__ == "__main__":
    machines()
    overview()
