"""How typical each row is, for finding outliers."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from boltztune._errors import InputError
from boltztune.models.classifiers import Classifier
from boltztune.models.generative import Generative

MEASURES = ("pseudo-likelihood", "likelihood", "reconstruction")


def score_rows(
    model: Generative | Classifier,
    X: Any,
    *,
    measure: str = "pseudo-likelihood",
    reference: Any = None,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Return each row's ``score`` and ``percentile``. Low values of either mark an unusual row.

    The score is the log pseudo-likelihood, the log-likelihood, or the negative of the squared
    reconstruction error with real columns standardised. The percentile is the share of the rows
    of ``reference``, or else of ``X``, that score lower; ties count half. A classifier answers with
    its ``stack_``.
    """
    if measure not in MEASURES:
        raise InputError(f"The measure {measure!r} is unknown. Choose from {', '.join(MEASURES)}.")
    if isinstance(model, Classifier):
        check_is_fitted(model)
        model = model.stack_
    scores = _scores(model, X, measure, random_state)
    others = scores if reference is None else _scores(model, reference, measure, random_state)
    ranked = np.sort(others[~np.isnan(others)])
    below = sum(np.searchsorted(ranked, scores, side) for side in ("left", "right")) / 2  # type: ignore[call-overload]
    percentiles = np.where(np.isnan(scores), np.nan, 100 * below / max(1, len(ranked)))
    index = X.index if isinstance(X, pd.DataFrame) else None
    return pd.DataFrame({"score": scores, "percentile": percentiles}, index=index)


def _scores(model: Generative, X: Any, measure: str, random_state: Any) -> np.ndarray:
    if measure == "pseudo-likelihood":
        return model.score_samples(X)
    if measure == "likelihood":
        return model.log_likelihood(X, random_state=random_state).per_row
    network = model._network()

    def negative_error(block: np.ndarray) -> np.ndarray:
        squares = np.ma.masked_invalid((network.reconstruct(block) - block) ** 2)
        return -squares.mean(axis=1).filled(np.nan)

    return model._map(model._standardised(X), negative_error, np.float64)
