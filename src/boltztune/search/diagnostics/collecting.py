"""What a report keeps of a fitted model: its curves, a few pictures, and named exhibits."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from boltztune._errors import BoltztuneWarning
from boltztune._masking import MIN_COUNT
from boltztune.models import Rows
from boltztune.results.records import Images
from boltztune.search.data.splits import Split
from boltztune.search.diagnostics.codes import code_map, pca_errors
from boltztune.search.diagnostics.tables.cells import LeftOut, spans_of, table_exhibit
from boltztune.search.diagnostics.tables.filling import measure_filling
from boltztune.search.diagnostics.tables.gaps import describe_gaps
from boltztune.search.diagnostics.tables.hidden_units import describe_hidden_units
from boltztune.search.diagnostics.tables.samples import measure_samples
from boltztune.search.kinds import is_boltzmann, is_predictor
from boltztune.search.loop import describe_error

OnStep = Callable[[str], None]  # is told what is being done

_N_PICTURES, _N_FILTERS = 10, 40
# By name: what measures the final model, or returns None for a model that it is not about.
# Its answer is stored as JSON, and reports/search/diagnostics.py shows it under the same name.
_MAKERS: dict[str, Callable[[Any, Split, OnStep], Any]] = {
    "gaps": table_exhibit(describe_gaps, "Looking at the gaps for the report"),
    "filling": table_exhibit(measure_filling, "Filling hidden cells for the report"),
    "samples": table_exhibit(measure_samples, "Drawing rows for the report"),
    "hidden units": table_exhibit(describe_hidden_units, "Describing the hidden units"),
    "pca": pca_errors,
    "map": code_map,
}
# These score a model. Without test rows they get the one that has not seen the validation rows.
_SCORING = {"filling", "samples", "pca"}
_OF_TABLES = {"gaps", "filling", "samples", "hidden units"}  # which can be left out


def exhibits_of(
    final: Any,
    fresh: Any,
    split: Split,
    objective: str,
    on_step: OnStep,
    is_late: Callable[[], bool] = lambda: False,
) -> dict[str, Any]:
    """Return the exhibits of a winner. None of them is worth losing the model for."""
    exhibits = {}

    def begin(step: str) -> None:
        if is_late():
            raise LeftOut("The timeout left no time to measure this. A longer one does.")
        on_step(step)

    for name, make in _MAKERS.items() if is_boltzmann(final) and not is_predictor(final) else ():
        if name == "pca" and objective != "reconstruction":
            continue
        model = fresh if name in _SCORING and split.test is None else final
        try:
            exhibits[name] = make(model, split, begin if name in _OF_TABLES else on_step)
        except Exception as error:
            message = f"The report will lack its part on {name}: {describe_error(error)}"
            warnings.warn(message, BoltztuneWarning, stacklevel=2)
    return {name: content for name, content in exhibits.items() if content is not None}


def disclosure_of(split: Split) -> str:
    """Say what the report and its folder hold of the data."""
    if split.image_shape is not None:
        return "A few of the images themselves, and scores."
    if not isinstance(split.full.rows, Rows) or spans_of(split) is None:
        return "Scores, and the rows' places if there is a map of them."
    count = split.encoder.schema_.get("min_count", MIN_COUNT) if split.encoder else MIN_COUNT
    if len(split.full.rows) < 2 * count:
        return "Column names, scores and all categories, as so few rows can hide no one."
    return (
        "Column names, scores, rules and smoothed summaries, but no row. The categories that it "
        f"names are declared or ordered ones, labels, and those of {count} or more rows."
    )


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
