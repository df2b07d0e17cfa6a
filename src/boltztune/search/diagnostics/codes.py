"""Exhibits of a model's code: what PCA does at the same width, and a map of the rows."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_float_dtype, is_integer_dtype
from sklearn.utils.extmath import randomized_svd

from boltztune._masking import MIN_COUNT, cluster_means, clustered, smoothed
from boltztune.models import Rows
from boltztune.search.data.splits import Split
from boltztune.search.diagnostics.tables.cells import spans_of

_MOST_PCA_VALUES = 50_000_000  # of more, evenly spaced rows stand in for all
_MOST_COLUMNS_FOR_EXACT_PCA = 2000
_RULING_SHARE = 0.5  # of the variance, beyond which the error tells of one column only
_MOST_MAPPED_ROWS = 3000
_MOST_COLOURS, _N_BANDS = 10, 5


def pca_errors(model: Any, split: Split, on_step: Callable[[str], None]) -> dict[str, Any]:
    """Score PCA, as wide as the model's top layer, on the rows that scored the model."""
    on_step("Comparing with PCA")
    width, scored = _width_of(model), split.valid.rows
    pca = ScaledPca(split.train.rows, width)
    errors = {"validation": _mean_square(scored, pca.rebuild)}
    if split.test is not None:
        pca, scored = ScaledPca(split.full.rows, width), split.test.rows
        errors["test"] = _mean_square(scored, pca.rebuild)
    content = {"width": width, "n_columns": scored.shape[1], "errors": errors}
    if pca.largest_share > _RULING_SHARE:
        rivals = model.reconstruct, pca.rebuild
        standardised = [_mean_square(scored, rebuild, pca.scale) for rebuild in rivals]
        content |= {"ruling_share": pca.largest_share, "standardised": standardised}
    return content


def _principal_axes(centred: np.ndarray, count: int) -> np.ndarray:
    """scikit-learn's PCA takes longer to import than a small search takes to run."""
    if centred.shape[1] > _MOST_COLUMNS_FOR_EXACT_PCA:
        return randomized_svd(centred, count, random_state=0)[2]
    return np.linalg.eigh(centred.T @ centred).eigenvectors.T[::-1][:count]


class ScaledPca:
    """Columns within 0 to 1 are clipped to that. Others are standardised, as our models do it.

    A gap counts as its column's mean. ``largest_share`` is the most that a standardised column has
    of the variance before that.
    """

    def __init__(self, train: Rows, width: int) -> None:
        n_columns = train.shape[1]
        sample = train.dense(train.evenly_spaced(max(_MOST_PCA_VALUES // n_columns, 2)))
        is_bounded = ~((sample < 0) | (sample > 1)).any(0)
        known = np.ma.masked_invalid(sample)
        self._mean, variances = (f(0, np.float64).filled(0) for f in (known.mean, known.var))
        is_constant = (known.min(0) == known.max(0)).filled(True)
        self.scale = np.where(is_bounded | is_constant, 1, np.sqrt(variances))
        self.largest_share = float((variances * ~is_bounded).max() / (variances.sum() or 1))
        self._limits = np.where(is_bounded, [[0], [1]], [[-np.inf], [np.inf]])
        self._axes = None
        if width < n_columns:
            self._axes = _principal_axes(self._standardised(sample), min(width, len(sample)))

    def rebuild(self, rows: Rows) -> np.ndarray:
        if self._axes is None:
            return rows.dense()
        projected = self._standardised(rows.dense()) @ self._axes.T @ self._axes
        return (projected * self.scale + self._mean).clip(*self._limits)

    def _standardised(self, values: np.ndarray) -> np.ndarray:
        result = values - self._mean.astype(values.dtype)
        result /= self.scale
        return np.nan_to_num(result.astype(np.float32, copy=False), copy=False)


def _mean_square(rows: Rows, rebuild: Callable[[Rows], Any], scale: Any = 1.0) -> float:
    """Return the mean squared error over the known cells, in units of ``scale``."""
    total, count = 0.0, 0
    for piece in map(rows.take, rows.pieces()):
        misses = (np.asarray(rebuild(piece)) - piece.dense()) / scale
        total += np.nansum(np.square(misses))
        count += int(np.count_nonzero(~np.isnan(misses)))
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
        shown = part.rows.evenly_spaced(-(-_MOST_MAPPED_ROWS * len(part.rows) // n_rows))
        places.append(np.asarray(model.transform(part.rows.take(shown)), float))
        has_labels = part.labels is not None and part.labels.ndim == 1
        labels.extend(part.labels[shown] if has_labels else [None] * len(shown))  # type: ignore[index]
    groups = _groups(pd.Series(labels, dtype=object))
    dots, is_table = np.concatenate(places), spans_of(split) is not None
    for group in np.unique(groups.codes) if is_table else ():
        dots[groups.codes == group] = _scattered(dots[groups.codes == group], dots)
    return {
        "places": dots.round(4).tolist(),
        "is_scattered": is_table,
        "groups": groups.codes.tolist(),  # −1 where there is no label
        "names": list(groups.categories),
        "is_ordered": bool(groups.ordered),
        "n_rows": n_rows,
    }


def _scattered(places: np.ndarray, everyone: np.ndarray) -> np.ndarray:
    """Return as many dots around the centres of clusters, as a row's code could be decoded."""
    source = places if len(places) >= MIN_COUNT else everyone
    centres = cluster_means(source, clusters := clustered(source, 2 * MIN_COUNT))[clusters]
    spreads = np.sqrt(cluster_means((source - centres) ** 2, clusters))[clusters]
    rng = np.random.default_rng(0)
    return rng.permutation(rng.normal(centres, spreads))[: len(places)]


def _groups(labels: pd.Series) -> pd.Categorical:
    """Cut a measurement into ordered bands, and keep the commonest of any other labels."""
    counts = labels.value_counts()
    known = labels.dropna().infer_objects()
    is_number = is_float_dtype(known) or is_integer_dtype(known)
    if len(counts) > _MOST_COLOURS and is_number and np.isfinite(known).all():
        bands = pd.qcut(labels.astype(float), _N_BANDS, labels=False, duplicates="drop")
        shown = pd.Series(smoothed(known.to_numpy(float)), known.sort_values().index)
        ranges = shown.groupby(bands).agg(["min", "max"])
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
