"""A transformer that fills a table's gaps, with no settings to search."""

import math
import warnings
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from boltztune._errors import BoltztuneWarning, InputError, warn
from boltztune._files import StrPath
from boltztune._masking import MIN_COUNT
from boltztune._outputs import guarded
from boltztune._seeds import as_seed
from boltztune._types import Seed, TableLike
from boltztune.inference.imputation import Filling
from boltztune.models.answers.filling import fill_rows
from boltztune.models.answers.multiple import Label, draw_tables
from boltztune.models.answers.obeying import note_on_blanks
from boltztune.models.arguments.calls import Input, checked_table, read, read_for_training
from boltztune.models.arguments.partitions import by_partition
from boltztune.models.generative import Values
from boltztune.models.parameters.settings import check_values
from boltztune.models.parameters.table_settings import settings_to_fill
from boltztune.models.rbm import RBM
from boltztune.models.saving.model_file import ModelFile, file_of, write_model
from boltztune.tables import TableEncoder
from boltztune.tables.parsing.names import listing


@dataclass(repr=False, eq=False)
class Imputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Fill the gaps of a table of numbers and categories, from the rest of each row.

    It wraps an ensemble of RBMs with binned units and direct couplings. A number gets its expected
    value, rounded only in a column of integers or in a rule, and a category the likeliest one. A
    frame keeps its index, names and dtypes. Identifiers are neither used nor filled.

    Parameters
    ----------
    n_models : int, default=3
        The number of RBMs. More fill a little better, and take longer.
    n_sweeps : int, default=50
        Gibbs sweeps to average over, which the RBMs share.
    schema : path, mapping or None, default=None
        Column types to take as given, as in ``TableEncoder``.
    min_count : int, default=5
        Rarer categories are pooled, as in ``RBM``.
    fill_all : bool, default=False
        Also fill the gaps that do not apply, such as a non-smoker's cigarettes a day.
    n_jobs : int or None, default=-1
        Threads; -1 is all cores. The result does not depend on it.
    random_state : int, generator or None, default=None
        Seeds the training, the chains and ``draws``.

    Attributes
    ----------
    model_ : RBM
        The ensemble. It takes raw tables, and can be sampled and asked for outliers.
    models_ : list of RBM
        Its members.
    had_label_ : bool
        Whether ``fit`` was given ``y``.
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
    n_sweeps: int = 50
    schema: StrPath | Mapping[str, Any] | None = None
    min_count: int = MIN_COUNT
    fill_all: bool = False
    n_jobs: int | None = -1
    random_state: Seed = None

    def fit(self, X: TableLike, y: ArrayLike | None = None) -> Self:
        """Learn from the known cells.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix of shape (n_rows, n_columns)
            NaN or None marks a gap.
        y : array of shape (n_rows,), optional
            ``transform`` never looks at a label, which would leak into the features. But ``draws``
            then insists on it.
        """
        check_values(n_sweeps=self.n_sweeps)
        shared = {x: getattr(self, x) for x in ("n_models", "schema", "min_count", "n_jobs")}
        model = RBM(visible="binned", random_state=as_seed(self.random_state), **shared)
        rows, encoder = read_for_training(model, checked_table(self, X, reset=True))
        assert encoder is not None
        if rows.units.has_unbounded:
            raise InputError(
                "Imputer cuts numbers into bins, which an image's are not. Leave image_shape out "
                "of the schema, or scale the pixels to 0 to 1."
            )
        for note in encoder.warnings_:
            warnings.warn(note, BoltztuneWarning, stacklevel=2)
        model.set_params(**settings_to_fill(rows)).fit(rows).encoder_ = encoder
        return self.wrapping(model, had_label=y is not None)

    def wrapping(self, model: RBM, *, had_label: bool = False) -> Self:
        """:meta private:"""
        self.had_label_ = had_label
        self.model_, self.n_features_in_ = model, model.n_features_in_
        self.__dict__.pop("feature_names_in_", None)
        if hasattr(model, "feature_names_in_"):
            self.feature_names_in_ = model.feature_names_in_
        return self

    @property
    def encoder_(self) -> TableEncoder | None:
        return self.model_.encoder_

    @property
    def models_(self) -> list[RBM]:
        fitted, (first, *others) = self.model_.fitted_, self.model_.fitted_.ensemble
        records = [replace(fitted, direct=(x,)) for x in fitted.direct] or [
            replace(fitted, network=first, members=())
        ]
        records += [replace(records[0], network=x, summary=None, history=()) for x in others]
        return [self.model_._copy_with(record).set_params(n_models=1) for record in records]

    @by_partition
    def transform(self, X: TableLike) -> Values:
        """Return ``X`` with its gaps filled. Known cells come back untouched."""
        given = self._read(X)
        return given.filled(self._fill(given).values, tidy=False)

    def draws(
        self, X: TableLike, n_draws: int, y: ArrayLike | None = None, *, return_y: bool = False
    ) -> list[Any]:
        """Return multiple imputations: ``n_draws`` copies of ``X``, with gaps drawn at random.

        Each comes from a machine that is trained on a bootstrap sample of ``X``, so the copies
        differ by all that the rows leave uncertain. Analyse each, and ``pool`` the results.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix of shape (n_rows, n_columns)
        n_draws : int
            20 suit most analyses. Each takes about a quarter of the time of ``fit``.
        y : array of shape (n_rows,), optional
            The outcome of the analysis, unless it is a column of ``X``. It may have gaps.
        return_y : bool, default=False
            Return pairs of ``X`` and ``y``, with the gaps of both drawn.
        """
        given, frame = self._read(X), X if isinstance(X, pd.DataFrame) else pd.DataFrame()
        assert self.encoder_ is not None
        name = self.encoder_.schema_.get("label")
        is_inside = y is None and name in frame
        label = self._label(frame[name] if is_inside else y, len(given.rows), name is not None)
        if y is None and return_y:
            raise InputError(
                "return_y is for a label that is passed as y. Pass y, or leave it out."
            )
        if label is not None and label.encoded.n_gaps and not (return_y or is_inside):
            warn("The gaps of y were drawn too. To get them, pass return_y=True.")
        draws = draw_tables(
            self.model_.fitted_, given.rows, n_draws, label, **self._settings(self.n_sweeps)
        )
        self._note_blanks(draws[0].filling)
        tables = [given.filled(x.filling.values) for x in draws]
        if label is None or not (return_y or is_inside):
            return [(x, y) for x in tables] if return_y else tables
        labels = [label.encoded.filled(x.label).squeeze(axis="columns") for x in draws]
        if is_inside:
            for table, own in zip(tables, labels, strict=True):
                table[name] = own.array
            return tables
        labels = (
            labels if isinstance(y, pd.Series | pd.DataFrame) else [x.to_numpy() for x in labels]
        )
        return list(zip(tables, labels, strict=True))

    def sample(
        self,
        n_samples: int = 1,
        *,
        given: Mapping[Any, Any] | None = None,
        gaps: bool = True,
        random_state: Seed = None,
    ) -> Values:
        """Draw new rows like those of training.

        Parameters
        ----------
        n_samples, given, gaps
            As in ``RBM.sample``.
        random_state : int, generator or None, default=None
            Seeds the draws; None leaves that to the imputer's own ``random_state``.
        """
        check_is_fitted(self, "model_")
        seed = self.random_state if random_state is None else random_state
        return self.model_.sample(n_samples, given=given, gaps=gaps, random_state=seed)

    @by_partition
    def certainty(self, X: TableLike) -> pd.DataFrame:
        """Return the probability of each category filled in, or a number's standard deviation.

        Known cells get NaN.
        """
        given = self._read(X)
        assert given.encoded is not None
        return given.encoded.certainty(*self._fill(given))

    def save(self, path: StrPath, *, force: bool = False) -> None:
        """Write the imputer as a model file, which ``boltztune.load`` and the commands read.

        ``force`` also replaces a file that is read-only, or that holds no model.
        """
        check_is_fitted(self)
        own = {"n_sweeps": self.n_sweeps, "model": file_of(self.model_).parameters}
        own |= {"fill_all": bool(self.fill_all), "had_label": self.had_label_}
        with guarded(force=force):
            write_model(ModelFile("Imputer", own, self.model_.fitted_), path)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        tags.input_tags.string = True
        return tags

    def _read(self, X: TableLike) -> Input:
        check_is_fitted(self, "model_")
        given = read(self.model_, self.model_.fitted_, checked_table(self, X, reset=False))
        assert given.encoded is not None
        assert self.encoder_ is not None
        label = self.encoder_.schema_.get("label")
        if unfilled := [name for name in given.encoded.unused_with_gaps() if name != label]:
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

    def _label(self, y: Any, n_rows: int, is_named: bool) -> Label | None:
        if y is None and (self.had_label_ or is_named):
            raise InputError(
                "This Imputer was fitted with a label, and draws that ignore it would weaken its "
                "relation to every other column. Pass it as y, or fit without one."
            )
        if y is not None and np.shape(y)[:1] != (n_rows,):
            raise InputError(
                f"y has the shape {np.shape(y)}, but X has {n_rows:,} rows. Give a label for each."
            )
        return None if y is None else Label.of(pd.DataFrame(y))

    def _fill(self, given: Input) -> Filling:
        settings = self._settings(math.ceil(self.n_sweeps / self.model_.n_models))
        return self._note_blanks(fill_rows(self.model_.fitted_, given.rows, **settings))

    def _settings(self, n_sweeps: int) -> dict[str, Any]:
        shared = {"fill_all": self.fill_all, "n_jobs": self.n_jobs}
        return shared | {"n_sweeps": n_sweeps, "random_state": self.model_.random_state}

    def _note_blanks(self, filling: Filling) -> Filling:
        if note := note_on_blanks(self.encoder_, filling):
            warn(note)
        return filling
