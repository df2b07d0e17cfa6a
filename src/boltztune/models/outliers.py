"""How typical each row is, for finding outliers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from boltztune._errors import InputError
from boltztune._host import count_workers
from boltztune._seeds import as_seed
from boltztune._types import OnProgress, Seed, TableLike
from boltztune.inference.likelihood import Likelihood, unnormalised_scores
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
    scorer = Scorer.of(model, measure, explain, as_seed(random_state), lambda: X)
    result = scorer.table(X, on_progress)
    rivals = result if reference is None else replace(scorer, explains=False).table(reference)
    result["percentile"] = percentiles(
        result["score"].to_numpy(), np.sort(rivals["score"].dropna())
    )
    result.attrs = scorer.facts
    return result.set_axis(X.index) if isinstance(X, pd.DataFrame) else result


def percentiles(scores: np.ndarray, ranked: np.ndarray) -> np.ndarray:
    below = (np.searchsorted(ranked, scores, "left") + np.searchsorted(ranked, scores, "right")) / 2
    return np.where(np.isnan(scores), np.nan, 100 * below / max(1, len(ranked)))


@dataclass(frozen=True)
class Scorer:
    """Scores any rows on one scale: a second estimate of log Z would shift them by its error."""

    model: Generative
    measure: str
    explains: bool
    seed: int
    found: Likelihood | None = None

    @classmethod
    def of(
        cls, model: Any, measure: str, explains: bool, seed: int, some_rows: Callable[[], Any]
    ) -> Self:
        """The estimate of log Z starts its search for modes from ``some_rows()``."""
        if measure not in MEASURES:
            raise InputError(
                f"The measure {measure!r} is unknown. Choose from {', '.join(MEASURES)}."
            )
        check_is_fitted(model)
        model, found = machine_of(model.model_ if isinstance(model, Imputer) else model), None
        if measure == "likelihood":
            rows = read(model, model.fitted_, some_rows()).rows
            found = model.log_likelihood(rows, random_state=seed)
        return cls(model, measure, explains, seed, found)

    @property
    def facts(self) -> dict[str, Any]:
        """How sure the scale is."""
        names = ("stderr", "method", "is_trusted") if self.found else ()
        return {name: getattr(self.found, name) for name in names}

    def table(
        self, X: TableLike, on_progress: OnProgress | None = None, n_jobs: int = -1
    ) -> pd.DataFrame:
        """Return the columns of ``score_rows``, with no percentiles in theirs yet."""
        fitted = self.model.fitted_
        given = read(self.model, fitted, X)
        if self.found is not None:
            machine, n_draws = fitted.pairwise or fitted.network, self.found.n_draws
            scores = unnormalised_scores(machine, given.rows, n_draws)[0] - self.found.log_z
        elif self.measure == "reconstruction":
            scores = -errors_by_row(fitted.coder, given.rows)
        else:
            n_threads = count_workers(n_jobs)
            scores = row_scores(fitted.scorer(given.rows), given.rows, on_progress, n_threads)
        result = pd.DataFrame(
            {"score": given.charged(scores, fitted.encoder), "percentile": np.nan}
        )
        if self.explains:
            result["column"], result["expected"] = _explanations(self.model, given, self.seed)
        return result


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
