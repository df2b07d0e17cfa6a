"""What a report keeps of a fitted model: its curves and a few pictures."""

import math
from typing import Any

import numpy as np

from boltztune.results.records import Images
from boltztune.search.kinds import is_boltzmann
from boltztune.search.splits import Split

_N_PICTURES, _N_FILTERS = 10, 40


def history_of(model: Any) -> dict[str, list[Any]]:
    """Return a fitted model's curves, rounded to what a plot can show."""
    if not is_boltzmann(model):
        return {}

    def rounded(value: Any) -> Any:
        if not isinstance(value, float):
            return value
        return float(f"{value:.5g}") if math.isfinite(value) else None

    return {name: list(map(rounded, column.tolist())) for name, column in model.history_.items()}


def images_of(model: Any, split: Split) -> Images | None:
    """Return a few held-out images, their reconstructions, and the strongest filters."""
    shape = split.image_shape
    if shape is None or not is_boltzmann(model) or not hasattr(model, "reconstruct"):
        return None
    rows = (split.test or split.valid).rows
    if model.fitted_.units.n_units != math.prod(shape):
        return None
    shown = rows.take(np.unique(np.linspace(0, len(rows) - 1, _N_PICTURES).astype(int)))
    weights = model.fitted_.network.layers[0].weights.T
    strongest = np.argsort(-np.linalg.norm(weights, axis=1), kind="stable")[:_N_FILTERS]
    stacks = (shown.dense(), model.reconstruct(shown), weights[strongest])
    return Images(*(np.reshape(stack, (-1, *shape)) for stack in stacks))
