"""Exhibits of a model's code: what PCA does at the same width, and a map of the rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_float_dtype, is_integer_dtype
from sklearn.decomposition import PCA

from boltztune.models import Rows
from boltztune.search.splits import Split

_MOST_PCA_VALUES = 50_000_000  # of more, evenly spaced rows stand in for all
_MOST_COLUMNS_FOR_EXACT_PCA = 2000
_MOST_MAPPED_ROWS = 3000
_MOST_COLOURS, _N_BANDS = 10, 5


def pca_errors(model: Any, split: Split, on_step: Callable[[str], None]) -> dict[str, Any]:
    """Score PCA, as wide as the model's top layer, on the rows that scored the model."""
    on_step("Comparing with PCA")
    width = _width_of(model)
    errors = {"validation": pca_error(split.train.rows, split.valid.rows, width)}
    if split.test is not None:
        errors["test"] = pca_error(split.full.rows, split.test.rows, width)
    return {"width": width, "n_columns": split.train.rows.shape[1], "errors": errors}


def pca_error(train: Rows, scored: Rows, width: int) -> float:
    """Return the mean squared error over the known cells. A gap counts as its column's mean.

    Columns within 0 to 1 are clipped to that. Others are standardised, as our models do it.
    """
    n_columns = train.shape[1]
    if width >= n_columns:
        return 0.0
    sample = np.ma.masked_invalid(train.dense(train.spread(max(_MOST_PCA_VALUES // n_columns, 2))))
    is_bounded = ((sample.min(0) >= 0) & (sample.max(0) <= 1)).filled(True)
    mean, scale = sample.mean(0).filled(0), np.ones(n_columns)
    if not is_bounded.all():
        deviation = sample.std(0).filled(0)
        scale = np.where(is_bounded | (deviation == 0), 1, deviation)
    low, high = np.where(is_bounded, [[0], [1]], [[-np.inf], [np.inf]])

    def standardised(values: np.ndarray) -> np.ndarray:
        return np.nan_to_num(((values - mean) / scale).astype(np.float32), copy=False)

    solver = "covariance_eigh" if n_columns <= _MOST_COLUMNS_FOR_EXACT_PCA else "randomized"
    pca = PCA(min(width, len(sample)), svd_solver=solver, random_state=0)
    with np.errstate(all="ignore"):  # of constant rows, the explained share is 0 / 0
        axes = pca.fit(standardised(sample.data)).components_
    total, count = 0.0, 0
    for values in map(scored.dense, scored.pieces()):
        rebuilt = (standardised(values) @ axes.T @ axes * scale + mean).clip(low, high)
        total += np.nansum(np.square(rebuilt - values))
        count += int(np.count_nonzero(~np.isnan(values)))
    return float(total / count)


def code_map(model: Any, split: Split, on_step: Callable[[str], None]) -> dict[str, Any] | None:
    """Return the rows' places in a code of two units, in groups by label."""
    if not hasattr(model, "reconstruct") or _width_of(model) != 2:
        return None
    on_step("Drawing the map")
    parts = [part for part in (split.full, split.test) if part is not None]
    n_rows = sum(len(part.rows) for part in parts)
    places, labels = [], list[Any]()
    for part in parts:
        shown = part.rows.spread(-(-_MOST_MAPPED_ROWS * len(part.rows) // n_rows))
        places.append(np.asarray(model.transform(part.rows.take(shown)), float))
        has_labels = part.labels is not None and part.labels.ndim == 1
        labels.extend(part.labels[shown] if has_labels else [None] * len(shown))  # type: ignore[index]
    groups = _groups(pd.Series(labels, dtype=object))
    return {
        "places": np.concatenate(places).round(4).tolist(),
        "groups": groups.codes.tolist(),  # −1 where there is no label
        "names": list(groups.categories),
        "is_ordered": bool(groups.ordered),
        "n_rows": n_rows,
    }


def _groups(labels: pd.Series) -> pd.Categorical:
    """Cut a measurement into ordered bands, and keep the commonest of any other labels."""
    counts = labels.value_counts()
    known = labels.dropna().infer_objects()
    is_number = is_float_dtype(known) or is_integer_dtype(known)
    if len(counts) > _MOST_COLOURS and is_number and np.isfinite(known).all():
        bands = pd.qcut(labels.astype(float), _N_BANDS, labels=False, duplicates="drop")
        ranges = known.groupby(bands).agg(["min", "max"])
        if len(ranges) > 1:
            names = [f"{_text(low)} to {_text(high)}" for low, high in ranges.to_numpy()]
            return pd.Categorical.from_codes(ranges.index.get_indexer(bands), names, ordered=True)
    common = sorted(counts.index[:_MOST_COLOURS], key=float if is_number else str)
    texts = labels.where(labels.isin(common)).map(_text, na_action="ignore")
    return pd.Categorical(texts, list(dict.fromkeys(map(_text, common))))


def _text(label: Any) -> str:
    return f"{label:.12g}" if isinstance(label, float) else str(label)


def _width_of(model: Any) -> int:
    return len(model.fitted_.network.layers[-1].hidden_bias)
