"""How typical each row is, for finding outliers."""

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from boltztune._errors import InputError
from boltztune._types import Seed, TableLike
from boltztune.inference.reconstruction import errors_by_row
from boltztune.models.classifiers import Classifier
from boltztune.models.generative import Generative
from boltztune.models.reading import read

MEASURES = ("pseudo-likelihood", "likelihood", "reconstruction")


def score_rows(
    model: Generative | Classifier,
    X: TableLike,
    *,
    measure: str = "pseudo-likelihood",
    reference: TableLike | None = None,
    random_state: Seed = 0,
) -> pd.DataFrame:
    """Return each row's ``score`` and ``percentile``. Low values of either mark an unusual row.

    Parameters
    ----------
    model : fitted model
        A classifier answers with its ``stack_``.
    X : array, sparse matrix or DataFrame of shape (n_rows, n_columns)
    measure : {"pseudo-likelihood", "likelihood", "reconstruction"}, default="pseudo-likelihood"
        The first two are in nats. The last is the negative of the squared error, with real columns
        standardised.
    reference : like ``X``, optional
        The rows to rank among, in place of ``X`` itself.
    random_state : int, generator or None, default=0

    Returns
    -------
    scores : DataFrame
        The percentile is the share of the reference rows that score lower; ties count half.

    Examples
    --------
    >>> import boltztune as bt
    >>> rbm = bt.RBM(4, n_iter=50, random_state=0).fit([[0, 0, 1], [1, 1, 0]] * 50)
    >>> bt.score_rows(rbm, [[1, 1, 0], [1, 0, 0]])["percentile"].tolist()
    [75.0, 25.0]
    """
    if measure not in MEASURES:
        raise InputError(f"The measure {measure!r} is unknown. Choose from {', '.join(MEASURES)}.")
    if isinstance(model, Classifier):
        check_is_fitted(model)
        model = model.stack_
    scores = _scores(model, X, measure, random_state)
    others = scores if reference is None else _scores(model, reference, measure, random_state)
    ranked = np.sort(others[~np.isnan(others)])
    below = (np.searchsorted(ranked, scores, "left") + np.searchsorted(ranked, scores, "right")) / 2
    percentiles = np.where(np.isnan(scores), np.nan, 100 * below / max(1, len(ranked)))
    index = X.index if isinstance(X, pd.DataFrame) else None
    return pd.DataFrame({"score": scores, "percentile": percentiles}, index=index)


def _scores(model: Generative, X: TableLike, measure: str, random_state: Seed) -> np.ndarray:
    if measure == "pseudo-likelihood":
        return model.score_samples(X)
    if measure == "likelihood":
        return model.log_likelihood(X, random_state=random_state).per_row
    fitted = model.fitted_
    return -errors_by_row(fitted.coder, read(model, fitted, X).rows)
