"""A transformer that fills a table's gaps, with no settings to search."""

import warnings
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from boltztune._errors import BoltztuneWarning, InputError
from boltztune._files import StrPath
from boltztune._host import count_workers, one_blas_thread
from boltztune._limits import check_count, check_limit
from boltztune._seeds import as_seed, derive_seed
from boltztune._types import Seed, TableLike
from boltztune.inference.imputation import Filling, Request, fill, fill_by_cells
from boltztune.machine.rows import Rows
from boltztune.models.generative import Values
from boltztune.models.rbm import RBM
from boltztune.models.reading import Input, read, refuse_table, validated
from boltztune.models.settings import check_values
from boltztune.models.table_settings import settings_for
from boltztune.tables import TableEncoder
from boltztune.tables.names import listing
from boltztune.tables.remarks import STRAY_ADVICE

# How much penalty suits a table cannot be told from its size, and a mixture forgives a poor choice.
_PENALTY_FACTORS = (1, 2, 0.5)


@dataclass(repr=False, eq=False)
class Imputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Fill the gaps of a table of numbers and categories, from the rest of each row.

    It averages a few RBMs with binned units, trained by pseudo-likelihood. A number gets its
    expected value, rounded only in a column of integers, and a category the likeliest one. A frame
    keeps its index, names and dtypes. Identifiers and dates are neither used nor filled.

    Parameters
    ----------
    n_models : int, default=3
        The number of RBMs. More fill a little better, and take longer.
    n_sweeps : int, default=100
        Gibbs sweeps to average over.
    schema : path, mapping or None, default=None
        Column types to take as given, as in ``TableEncoder``.
    n_jobs : int or None, default=-1
        Threads; -1 is all cores. The result does not depend on it.
    random_state : int, generator or None, default=None
        Seeds the training, the chains and ``draws``.

    Attributes
    ----------
    models_ : list of RBM
        Each takes raw tables, and can be saved, sampled and asked for outliers.
    encoder_ : TableEncoder
        Its ``notes_`` and ``schema_`` say how the columns were understood.

    Examples
    --------
    >>> import pandas as pd
    >>> import boltztune as bt
    >>> frame = pd.DataFrame({"animal": ["ant", "whale"] * 50, "legs": [6, 0] * 50})
    >>> frame.loc[0, "animal"] = None
    >>> bt.Imputer(random_state=0).fit_transform(frame).loc[0, "animal"]
    'ant'
    """

    _: KW_ONLY
    n_models: int = 3
    n_sweeps: int = 100
    schema: StrPath | Mapping[str, Any] | None = None
    n_jobs: int | None = -1
    random_state: Seed = None

    def fit(self, X: TableLike, y: None = None) -> Self:
        """Learn from the known cells.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix of shape (n_rows, n_columns)
            NaN or None marks a gap.
        y : ignored

        Returns
        -------
        self

        Examples
        --------
        >>> import boltztune as bt
        >>> len(bt.Imputer().fit([[1.5, 3.0], [2.5, None], [4.5, 9.0]]).models_)
        3
        """
        n_models, n_threads = check_count(self.n_models, "n_models"), count_workers(self.n_jobs)
        check_values(n_sweeps=self.n_sweeps)
        X = self._checked(X, reset=True)
        encoder = TableEncoder(self.schema, binned=True).fit(X)
        rows = validated(RBM(), X, encoder.visible_, encoder).rows.calibrated
        if rows.units.has_unbounded:
            raise InputError(
                "Imputer cuts numbers into bins, which an image's are not. Leave image_shape out "
                "of the schema, or scale the pixels to 0 to 1."
            )
        for note in encoder.notes_:
            if note.endswith(STRAY_ADVICE):
                warnings.warn(note, BoltztuneWarning, stacklevel=2)
        seed = as_seed(self.random_state)
        members = (delayed(_train)(rows, number, seed) for number in range(n_models))
        with one_blas_thread():
            self.models_: list[RBM] = Parallel(n_threads, backend="threading")(members)
        for model in self.models_:
            model.encoder_ = encoder
        self.encoder_, self._seed = encoder, seed
        self.n_features_in_ = encoder.n_features_in_
        self.__dict__.pop("feature_names_in_", None)
        if hasattr(encoder, "feature_names_in_"):
            self.feature_names_in_ = encoder.feature_names_in_
        return self

    def transform(self, X: TableLike) -> Values:
        """Fill the gaps. Known cells come back untouched.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix of shape (n_rows, n_columns)

        Returns
        -------
        filled : like ``X``

        Examples
        --------
        >>> import boltztune as bt
        >>> imputer = bt.Imputer(random_state=0).fit([[1.5, 3.0], [4.5, 9.0]] * 50)
        >>> imputer.transform([[4.5, None]]).round()
        array([[4., 9.]])
        """
        given = self._read(X)
        return given.filled(self._fill(given.rows).values, tidy=False)

    def draws(self, X: TableLike, n_draws: int) -> list[Values]:
        """Return multiple imputations: copies of the table, each with its gaps drawn at random.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix of shape (n_rows, n_columns)
        n_draws : int
            The number of copies.

        Returns
        -------
        tables : list of tables like ``X``
            Drawn numbers keep their column's decimals.

        Examples
        --------
        >>> import boltztune as bt
        >>> X = [[1.5, 3.0], [2.5, None], [4.5, 9.0]]
        >>> len(bt.Imputer().fit(X).draws(X, 5))
        5
        """
        given = self._read(X)
        n_bytes = 8 * check_count(n_draws, "n_draws") * len(given.rows) * self.n_features_in_
        check_limit("unpacked_bytes", n_bytes, "n_draws")
        return [given.filled(self._fill(given.rows, draw).values) for draw in range(n_draws)]

    def certainty(self, X: TableLike) -> pd.DataFrame:
        """Return how sure ``transform`` is of each gap.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix of shape (n_rows, n_columns)

        Returns
        -------
        certainty : DataFrame
            The probability of the category filled in, or a number's standard deviation. NaN for
            known cells.

        Examples
        --------
        >>> import boltztune as bt
        >>> imputer = bt.Imputer(random_state=0).fit([[0, 3.5], [1, 9.5]] * 50)
        >>> bool(imputer.certainty([[None, 9.5]]).iloc[0, 0] > 0.9)
        True
        """
        given = self._read(X)
        assert given.encoded is not None
        return given.encoded.certainty(*self._fill(given.rows))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.input_tags.string = True
        return tags

    def _checked(self, X: TableLike, *, reset: bool) -> Any:
        """Hold an array to scikit-learn's rules. A frame's columns are matched by their names."""
        refuse_table(X)
        if hasattr(X, "columns"):
            return X
        if isinstance(X, list) and np.ndim(X) == 2:  # NumPy would keep each None
            X = pd.DataFrame(X).mask(pd.isna, np.nan).infer_objects().to_numpy()
        try:
            return validate_data(
                self, X, reset=reset, accept_sparse="csr", dtype=None, ensure_all_finite=False
            )
        except ValueError as error:
            raise InputError(str(error)) from error

    def _read(self, X: TableLike) -> Input:
        check_is_fitted(self)
        given = read(self.models_[0], self.models_[0].fitted_, self._checked(X, reset=False))
        assert given.encoded is not None
        if unfilled := given.encoded.unused_with_gaps():
            warnings.warn(
                f"The gaps of {listing(unfilled)} stay, as the model does not use these columns; "
                "encoder_.notes_ says why. Give their types in schema, or drop them.",
                BoltztuneWarning,
                stacklevel=3,
            )
        if n_withheld := int(given.encoded.withheld.sum()):
            warnings.warn(
                f"{n_withheld:,} cells stay as they are: they hold a bound such as <0.5, or a code "
                "that their file declares. To have them filled, name them as missing.",
                BoltztuneWarning,
                stacklevel=3,
            )
        return given

    def _fill(self, rows: Rows, draw: int | None = None) -> Filling:
        networks: list[Any] = [model.fitted_.network for model in self.models_]
        request = Request(self.n_sweeps, self._seed, n_threads=count_workers(self.n_jobs))
        if draw is not None:
            # The models take turns, so that draws differ by what training leaves open too.
            networks = [networks[draw % len(networks)]]
            seed, graded = derive_seed(self._seed, "draw", draw), self.encoder_.graded_units
            request = request._replace(draw=True, seed=seed, graded=graded)
        if rows.state_numbers is None:  # grey levels
            return fill(networks[0], rows, request)
        return fill_by_cells(networks, rows, request)


def _train(rows: Rows, number: int, seed: int) -> RBM:
    settings = settings_for(rows)
    settings["l2_penalty"] *= _PENALTY_FACTORS[number % len(_PENALTY_FACTORS)]
    model = RBM(visible="binned", random_state=derive_seed(seed, "model", number), **settings)
    run = model.start(rows, records_error=False)
    run.advance()
    return run.snapshot()
