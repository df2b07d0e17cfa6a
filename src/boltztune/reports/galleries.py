"""The pictures that the reports of one search and of a study share."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from PIL import Image

from boltztune.reports import plots
from boltztune.reports.blocks import Gallery, Key, Picture
from boltztune.reports.wording import plural
from boltztune.results.records import Images, Trial

TRIAL_MARKS = (
    "A grey dot is the last score of a trial that stopped early, a triangle a score beyond the "
    "scale, and a red cross a failure."
)
_MOST_VARIABLES = 36
_STAGES = {0: "Joint training", -1: "Fine-tuning"}  # by their layer in a history


def states_of(trials: Sequence[Trial], winner: Trial | None) -> np.ndarray:
    return np.array(["winner" if trial is winner else trial.status for trial in trials])


def effects(
    trials: Sequence[Trial], space: Mapping[str, Any], winner: Trial | None, sign: int, note: str
) -> Gallery:
    """Plot the score against each variable. ``space`` is empty until a search has finished."""
    names = list(dict.fromkeys(name for trial in trials for name in trial.params))
    names = [x for x in names if len({str(trial.params.get(x)) for trial in trials}) > 1] or names
    pictures = []
    for name in names[:_MOST_VARIABLES]:
        tried = [trial for trial in trials if name in trial.params]
        values = [trial.params[name] for trial in tried]
        variable = space.get(name) or _infer_variable(values)
        scores = np.array([trial.score for trial in tried])
        uri = plots.effect(values, variable, scores, states_of(tried, winner), sign)
        pictures.append(Picture(name, uri))
    if len(names) > _MOST_VARIABLES:
        note += f" These are the first {_MOST_VARIABLES} of {len(names)} variables."
    title = "Score against each hyperparameter"
    return Gallery(title, pictures, f"{note} {TRIAL_MARKS}", layout="small")


def _infer_variable(values: Sequence[Any]) -> dict[str, Any]:
    if not all(type(value) in (int, float) for value in values):
        return {"choices": []}
    low, high = min(values), max(values)
    return {"low": low, "high": high, "log": 0 < 10 * low < np.median(values) < high / 4}


def learning_curves(title: str, histories: Mapping[Key, pd.DataFrame], note: str) -> Gallery:
    """Plot each winner's error and log pseudo-likelihood by epoch, a layer at a time.

    A history may hold several runs, one below the other.
    """
    is_alone = len(histories) == 1
    histories = {key: history for key, history in histories.items() if len(history)}
    layers = dict.fromkeys(layer for history in histories.values() for layer in history["layer"])
    held_out = Key("validation rows", plots.ORANGE)
    pictures = []
    legend: dict[Key, Any] = {}
    for layer in layers:
        for column, measure in (
            ("train_error", "error"),
            ("pseudo_likelihood", "log pseudo-likelihood"),
        ):
            curves = {key: _curve(h, layer, column) for key, h in histories.items()}
            if column == "train_error" and is_alone:
                (only,) = histories.values()
                curves[held_out] = _curve(only, layer, "validation_error")
            curves = {key: curve for key, curve in curves.items() if len(curve[0])}
            if curves:
                stage = _STAGES.get(layer, f"Layer {layer}")
                pictures.append(Picture(f"{stage}: {measure}", plots.lines(curves, "epoch")))
                legend |= curves
    if len(layers) > 1:
        note += " Each layer is measured on its own input."
    return Gallery(title, pictures, note.strip(), list(legend))


def _curve(history: pd.DataFrame, layer: Any, column: str) -> tuple[Any, Any]:
    if column not in history:
        return (), ()
    rows = history[(history["layer"] == layer) & history[column].notna()]
    if rows["epoch"].is_unique:
        return rows["epoch"].to_numpy(), rows[column].to_numpy(float)
    by_epoch = rows[column].astype(float).groupby(rows["epoch"].to_numpy())
    quartiles = by_epoch.quantile([0.25, 0.5, 0.75]).unstack()
    return quartiles.index.to_numpy(), quartiles.to_numpy().T


def pictures(images: Images | None, note: str = "") -> list[Gallery]:
    if images is None:
        return []
    low, high = min(np.nanmin(images.originals), 0), max(np.nanmax(images.originals), 1)
    pairs = []
    for original, reconstruction in zip(images.originals, images.reconstructions, strict=True):
        gap = np.full_like(original[:1], np.nan)
        pair = np.concatenate([original, gap, reconstruction])
        pairs.append(
            Picture("An image above its reconstruction", _png((pair - low) / (high - low), "gray"))
        )
    filters = [
        Picture("A filter", _png(0.5 + weights / (2 * np.abs(weights).max() or 1), "RdBu_r"))
        for weights in images.filters
    ]
    about_filters = (
        f"The first layer's {plural(len(filters), 'strongest hidden unit')}, each on its own scale."
    )
    if images.filters.shape[3:] != (3,):
        about_filters += " Red weights are positive and blue ones negative."
    return [
        Gallery(
            "Originals and reconstructions",
            pairs,
            f"Each original is above its reconstruction. {note}",
            layout="tiles",
        ),
        Gallery("Learned filters", filters, about_filters, layout="tiles"),
    ]


def _png(shades: np.ndarray, colour_map: str) -> str:
    """Encode values from 0 to 1. A gap is white in colour, and else transparent."""
    if shades.shape[2:] == (3,):
        pixels = (255 * np.nan_to_num(shades, nan=1).clip(0, 1)).round().astype(np.uint8)
    else:
        pixels = colormaps[colour_map](np.atleast_3d(shades)[..., :3].mean(axis=2), bytes=True)
    image, encoded = Image.fromarray(pixels), io.BytesIO()
    image.thumbnail((128, 256))
    image.save(encoded, "PNG")
    return plots.data_uri("image/png", encoded.getvalue())
