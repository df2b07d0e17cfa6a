"""Checking ``y``, in which some rows may have no label."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from boltztune._errors import InputError

_NO_LABEL = "No row has a label: y holds only None or NaN. Label some rows."


def known_labels(classifier: Any, y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the numbers of the rows that have a label, and those labels."""
    y = _one_for_each_row(classifier, y, n_rows)
    labelled = np.flatnonzero(~pd.isna(y))
    if classifier.unlabelled is not None:
        labelled = labelled[y[labelled] != classifier.unlabelled]
    if len(labelled) == 0:
        raise InputError(_NO_LABEL)
    labels = y[labelled]
    if labels.dtype == object:
        are_text = {isinstance(label, str) for label in labels}
        if len(are_text) > 1:
            raise InputError("y mixes text and other labels. Convert them all to text.")
        if are_text == {False}:
            labels = np.array(labels.tolist())
    if labels.dtype.kind == "f":
        with warnings.catch_warnings(action="ignore"):
            try:
                check_classification_targets(labels)
            except ValueError as error:
                raise InputError(f"{error} Round y, or convert it to text.") from error
        if pd.isna(y).any():  # it was only NaN that made them floats
            labels = labels.astype(np.int64)
    return labelled, labels


def amounts_in(regressor: Any, y: Any, n_rows: int) -> np.ndarray:
    """Return the labels as floats, with NaN for a row that has none."""
    y = _one_for_each_row(regressor, y, n_rows)
    try:
        amounts = np.where(pd.isna(y), np.nan, y).astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"y must hold numbers ({error}). For classes, use a classifier.") from None
    if np.isinf(amounts).any():
        raise InputError("y holds infinity. Give a number, or NaN for no label.")
    if np.isnan(amounts).all():
        raise InputError(_NO_LABEL)
    return amounts


def _one_for_each_row(estimator: Any, y: Any, n_rows: int) -> np.ndarray:
    if y is None:
        name = type(estimator).__name__
        raise InputError(f"{name} requires y to be passed, but the target y is None.")
    y = column_or_1d(_as_array(y, getattr(estimator, "unlabelled", None)), warn=True)
    if len(y) != n_rows:
        raise InputError(f"y has {len(y)} labels for {n_rows} rows. Give each row one, or None.")
    return y


def _as_array(y: Any, unlabelled: Any) -> np.ndarray:
    """Keep a list's blanks as they are: among strings, NumPy would make "nan" and "-1" of them."""
    if isinstance(y, list | tuple):
        cells = np.array(y, dtype=object)
        if pd.isna(cells).any() or (cells == unlabelled).any():
            return cells
    return np.asarray(y)
