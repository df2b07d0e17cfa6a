"""How typical each row is, for finding outliers."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from boltztune._errors import InputError
from boltztune._types import OnProgress, Seed, TableLike
from boltztune.inference.likelihood import unnormalised_scores
from boltztune.inference.outlier_scores import cell_residuals, medians, row_scores
from boltztune.inference.reconstruction import errors_by_row
from boltztune.inference.sampling import draw_values
from boltztune.machine.backends import NumpyBackend
from boltztune.machine.rows import Rows
from boltztune.models.answers.drawing import drawn_means
from boltztune.models.arguments.calls import UNSEEN_COST, Input, read
from boltztune.models.classifiers import Classifier
from boltztune.models.for_files import machine_of
from boltztune.models.generative import Generative
from boltztune.models.imputer import Imputer
from boltztune.tables import TableEncoder

MEASURES = ("pseudo-likelihood", "likelihood", "reconstruction")

_N_TYPICAL = 500


def score_rows(
    model: Generative | Classifier | Imputer,
    X: TableLike,
    *,
    measure: str = "pseudo-likelihood",
    reference: TableLike | None = None,
    explain: bool = False,
    on_progress: OnProgress | None = None,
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
        standardised. A stray, or a value that training never saw, takes 100 off, and each cell
        of a broken rule 10.
    reference : like ``X``, optional
        The rows to rank among, in place of ``X`` itself.
    explain : bool, default=False
        Add the ``column`` that fits the rest of its row least, and the value ``expected`` there:
        for a binned number, its median given that rest.
    on_progress : callable, optional
        Called as ``on_progress(n_done, n_rows)`` while the pseudo-likelihood of ``X`` is found.
    random_state : int, generator or None, default=0
        Seeds the estimate of log Z, and the chains behind ``expected``.

    Returns
    -------
    scores : DataFrame
        The percentile is the share of the reference rows that score lower; ties count half. For
        the likelihood, ``attrs`` holds its ``stderr``, ``method`` and ``is_trusted``.

    Examples
    --------
    >>> import boltztune as bt
    >>> rbm = bt.RBM(4, n_iter=50, random_state=0).fit([[0, 0, 1], [1, 1, 0]] * 50)
    >>> bt.score_rows(rbm, [[1, 1, 0], [1, 0, 0]])["percentile"].tolist()
    [75.0, 25.0]
    >>> bt.score_rows(rbm, [[1, 1, 1]], explain=True)["column"].tolist()
    [2]
    """
    if measure not in MEASURES:
        raise InputError(f"The measure {measure!r} is unknown. Choose from {', '.join(MEASURES)}.")
    check_is_fitted(model)
    model = machine_of(model.model_ if isinstance(model, Imputer) else model)
    assert isinstance(model, Generative)
    given = read(model, model.fitted_, X)
    rivals = None if reference is None else read(model, model.fitted_, reference)
    scores, score, facts = _scores_and_scorer(model, given.rows, measure, random_state, on_progress)
    scores = given.charged(scores, encoder := model.encoder_)
    others = scores if rivals is None else rivals.charged(score(rivals.rows), encoder)
    ranked = np.sort(others[~np.isnan(others)])
    below = (np.searchsorted(ranked, scores, "left") + np.searchsorted(ranked, scores, "right")) / 2
    percentiles = np.where(np.isnan(scores), np.nan, 100 * below / max(1, len(ranked)))
    index = X.index if isinstance(X, pd.DataFrame) else None
    result = pd.DataFrame({"score": scores, "percentile": percentiles})
    result.attrs = facts
    if explain:
        result["column"], result["expected"] = _explanations(model, given, random_state)
    return result if index is None else result.set_axis(index)


def _scores_and_scorer(
    model: Generative, rows: Rows, measure: str, seed: Seed, on_progress: OnProgress | None
) -> tuple[np.ndarray, Callable[[Rows], np.ndarray], dict[str, Any]]:
    """Return the rows' scores, a function that scores others alike, and how sure the scale is."""
    network, coder = model.fitted_.network, model.fitted_.coder
    if measure == "pseudo-likelihood":
        scorer = model.fitted_.scorer(rows)
        return row_scores(scorer, rows, on_progress), lambda x: row_scores(scorer, x), {}
    if measure == "likelihood":  # a second estimate of log Z would shift the others by its error
        found = model.log_likelihood(rows, random_state=seed)
        facts = {name: getattr(found, name) for name in ("stderr", "method", "is_trusted")}
        machine = model.fitted_.pairwise or network
        return found.per_row, lambda x: unnormalised_scores(machine, x)[0] - found.log_z, facts
    return -errors_by_row(coder, rows), lambda x: -errors_by_row(coder, x), {}


def _are_implied(encoder: TableEncoder, rows: Rows) -> np.ndarray:
    """Return rows × used columns, True for an answer that a known follow-up confirms."""
    book, found = encoder.rulebook, np.zeros((len(rows), len(encoder.spans)), bool)
    cells = book.cells(rows.dense()) if book.blanks else found
    for rule in book.blanks:
        span = book.spans[rule.key]
        if len(span.column.values) == len(rule.answers) + 1:
            is_confirmed = ~np.isnan(cells[:, rule.columns]).any(1) & ~rule.applies(cells)
            found[is_confirmed, encoder.spans.index(span)] = True
    return found


def _explanations(model: Generative, given: Input, seed: Seed) -> tuple[pd.Series, pd.Series]:
    """Name each row's worst cell, and what the other cells imply. An empty row gets neither."""
    fitted, rows = model.fitted_, given.rows
    means = drawn_means(fitted, _N_TYPICAL, None, backend := NumpyBackend(0))
    samples = Rows(draw_values(fitted.units, means, backend, None), fitted.units)
    shortfalls = cell_residuals(fitted.scorer(rows), rows, samples)
    if (costs := given.costs(fitted.encoder)) is not None and costs.shape == shortfalls.shape:
        shortfalls = np.where(costs >= UNSEEN_COST, np.inf, shortfalls + costs)
    if fitted.encoder is not None and shortfalls.shape[1] == len(fitted.encoder.spans):
        shortfalls[_are_implied(fitted.encoder, rows)] = np.finfo(float).min
    worst, everyone = shortfalls.argmax(1), np.arange(len(rows))
    is_hidden = fitted.units.variable_of_column == worst[:, None]
    gapped = replace(rows, values=np.where(is_hidden, np.nan, rows.dense()), has_gaps=True, scale=1)
    filled = np.asarray(model.impute(gapped, fill_all=True, random_state=seed))
    middles = medians(fitted.scorer(rows), rows)
    filled = np.where(np.isnan(middles), filled, middles)
    if given.encoded is not None and len(given.encoded.names) == fitted.units.n_variables:
        names, cells = given.encoded.names, pd.DataFrame(given.decoded(filled)).astype(object)
        places = worst
    else:  # without an encoder, a group is named by its likeliest column
        names = list(range(rows.shape[1]) if fitted.feature_names is None else fitted.feature_names)
        cells, places = pd.DataFrame(filled), np.where(is_hidden, filled, -np.inf).argmax(1)
    is_empty = np.isneginf(shortfalls[everyone, worst])
    found = np.array(names, dtype=object)[places], cells.to_numpy(object)[everyone, places]
    column, expected = (pd.Series(x, dtype=object).mask(is_empty, None) for x in found)
    return column.infer_objects(), expected.infer_objects()
