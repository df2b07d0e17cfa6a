"""The transformer between a user's table and a model's visible units."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from boltztune._errors import InputError
from boltztune._files import StrPath
from boltztune._limits import check_limit
from boltztune._types import Labels, TableLike
from boltztune.tables import matching
from boltztune.tables.columns import ANY_NUMBER, Column, holds_numbers
from boltztune.tables.conventions import FileConventions
from boltztune.tables.encoding import storage
from boltztune.tables.encoding.dtypes import dtypes_to_keep
from boltztune.tables.encoding.encoded import Encoded, Matched, decode
from boltztune.tables.encoding.fitted import FittedColumns, Span
from boltztune.tables.encoding.given import given_units, with_given
from boltztune.tables.encoding.new_rows import whole_rows
from boltztune.tables.parsing.shapes import shape_text
from boltztune.tables.rules.finding import (
    accidental_gaps,
    breaking_rows,
    find_rules,
    gap_rates,
    may_have_rules,
)
from boltztune.tables.rules.rulebook import Rulebook
from boltztune.tables.rules.text import read_rules
from boltztune.tables.schema import load_schema
from boltztune.tables.typing.decisions import decide
from boltztune.tables.typing.pixels import MatrixStats

_GIVEN_KEYS = ("missing", "not_missing", "columns", "order", "threshold", "rules", "min_count")


class TableEncoder(TransformerMixin, BaseEstimator):
    """Turn a table of bits, categories, numbers or pixels into visible units, and back.

    Bits become 0 and 1, categories one-hot groups, pixels fractions, and gaps NaN. Real columns
    keep their units, with NaN for typos and codes, and dates become counts of days or of another
    step. Identifiers are left out, and categories of under five rows pooled, unless the schema has
    another ``min_count``. A later table is matched by column name, or by position where
    there are no names.

    Parameters
    ----------
    schema : path, mapping or None
        Decisions to take as given, such as ``{"columns": {"rooms": "real"}}``, or a file from
        ``boltztune inspect --write-schema``.
    image_shape : tuple or None
        (height, width) or (height, width, channels), if each row is a row-major image.
    threshold : float or None
        Turn pixels into bits: on above this raw value.
    binned : bool, default False
        Give the units of the table model: "binned" ones for numbers and fractions, and an
        "ordinal" group for ordered categories. Otherwise those are Gaussian, Bernoulli and
        categorical. Images are typed as without it.

    Attributes
    ----------
    visible_ : str or list of str
        The units' types, for a model's ``visible``.
    image_shape_ : tuple or None
        The images' shape, as given or recognised.
    notes_ : list of str
        Decisions that the user should hear of.
    gap_counts_ : list of int
        The gaps in each column of the training rows. A model file does not keep them.
    rules_ : list of str
        The rules between columns that fills and draws obey. With ``binned`` they are found,
        unless the schema lists ``rules``.
    schema_ : dict
        Every decision, in the form that ``schema`` takes.

    Examples
    --------
    >>> import pandas as pd
    >>> import boltztune as bt
    >>> frame = pd.DataFrame({"risk": ["low", "high", "medium"], "kg": [70.5, 82, None]})
    >>> encoder = bt.TableEncoder(binned=True).fit(frame)
    >>> encoder.visible_
    ['ordinal:risk', 'ordinal:risk', 'ordinal:risk', 'binned']
    >>> encoder.transform(frame)[1].tolist()
    [0.0, 0.0, 1.0, 82.0]
    """

    def __init__(
        self,
        schema: StrPath | Mapping[str, Any] | None = None,
        *,
        image_shape: tuple[int, ...] | None = None,
        threshold: float | None = None,
        binned: bool = False,
    ) -> None:
        self.schema = schema
        self.image_shape = image_shape
        self.threshold = threshold
        self.binned = binned

    @staticmethod
    def is_needed(X: TableLike) -> bool:
        """Tell whether a table holds anything but numbers from 0 to 1 and NaN."""
        table = matching.as_table(X)
        if isinstance(table, pd.DataFrame):
            if not all(holds_numbers(cells) for _, cells in table.items()):
                return True
            table = table.to_numpy(dtype=np.float32)
        survey = MatrixStats.of(table)
        return survey.low < 0 or survey.high > 1

    def fit(self, X: TableLike, y: Labels | None = None) -> Self:
        """Decide each column's type from the training rows.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix of shape (n_rows, n_columns)
            The raw table. An array may also be a stack of images.
        y : array of shape (n_rows,) or None
            If given, no column is suspected of being the label.
        """
        X = matching.from_arrow(X)
        if not isinstance(self.binned, bool | np.bool_):
            raise InputError(f"binned is {self.binned!r}. Give True or False.")
        settings = self._settings_for(X)
        whole = matching.as_table(X)
        table = matching.with_gaps(whole, settings.get("missing", ()))
        names = matching.names_of(table)
        has_label = "label" in settings or y is not None
        decisions = decide(table, names, settings, has_label=has_label, binned=self.binned)
        columns = decisions.columns
        if not any(column.width for column in columns):
            raise InputError(f"No column is left to learn from. {' '.join(decisions.notes)}")

        if decisions.image_shape is not None:
            settings["image_shape"] = decisions.image_shape
        as_frame = isinstance(table, pd.DataFrame)
        dtypes = {}
        if as_frame:
            units = matching.units_in((x.cells for x in decisions.tallies), columns)
            if units:
                settings["units"] = units
            if isinstance(X, pd.DataFrame):
                dtypes = dtypes_to_keep(decisions.tallies, columns)
        self._adopt(FittedColumns(names, columns, settings, as_frame, dtypes, bool(self.binned)))
        self.notes_ = self._pixel_notes() + decisions.notes
        self.warnings_ = list(decisions.warnings)
        self.gap_counts_ = [x.n_gaps for x in decisions.tallies] or matching.count_gaps(table)
        self._fit_rules(whole)
        self._fit_gap_rates(whole)
        return self

    def _settings_for(self, X: TableLike) -> dict[str, Any]:
        """Return the checked schema, overruled by the other parameters."""
        settings = load_schema(self.schema)
        settings.pop("found_rules", None)
        settings.pop("gap_rates", None)
        if self.image_shape is not None:
            settings["image_shape"] = self.image_shape
        elif getattr(X, "ndim", 2) > 2:
            settings["image_shape"] = np.shape(X)[1:]
        if self.threshold is not None:
            settings["threshold"] = self.threshold
        return load_schema(settings)

    def _adopt(self, fitted: FittedColumns) -> Self:
        check_limit("columns", fitted.n_units, "The encoded table")
        shape = fitted.settings.get("image_shape")
        if shape is not None and not math.prod(shape) == fitted.n_units == len(fitted.spans):
            raise InputError(
                f"Images of {shape_text(shape)} have {math.prod(shape):,} pixels, but the table "
                f"has {len(fitted.spans):,} features, not all of which need be pixels. "
                "Correct --image-shape, or set a label apart with --label."
            )
        self._fitted = fitted
        self.names_ = list(fitted.names)
        self.columns_ = list(fitted.columns)
        self.image_shape_ = shape
        self.visible_ = fitted.unit_types()
        self.notes_, self.warnings_ = [], []
        self._read_rules()
        self.not_missing_ = tuple(fitted.settings.get("not_missing", ()))
        self.n_features_in_ = len(fitted.names)
        self.__dict__.pop("feature_names_in_", None)
        if isinstance(fitted.names[0], str):
            self.feature_names_in_ = np.array(fitted.names, dtype=object)
        return self

    def _read_rules(self) -> list[str]:
        """Take up the rules of the settings, and return a note on each that cannot be used."""
        settings = self._fitted.settings
        texts = settings.get("rules", settings.get("found_rules", ()))
        self._rulebook, notes = read_rules(texts, self._fitted)
        self._rulebook = replace(self._rulebook, gap_rates=settings.get("gap_rates", ()))
        self.rules_ = [rule.text for rule in self._rulebook.rules]
        return notes

    def _fit_rules(self, table: Any) -> None:
        """Check the rules that the schema lists, or else find them."""
        fitted = self._fitted
        if "rules" not in fitted.settings:
            try:
                found = find_rules(fitted, table) if may_have_rules(fitted, table) else []
            except InputError:  # such as infinity, which is refused when all rows are encoded
                found = []
            if found:
                self._fitted = replace(fitted, settings={**fitted.settings, "found_rules": found})
                self._read_rules()
            return
        notes = self._read_rules()
        breakers = breaking_rows(self._rulebook, fitted, table)
        notes += [
            f'The rule "{text}" is broken by {len(rows):,} of {table.shape[0]:,} rows. They stay '
            "as they are, but fills and draws obey it. If it is wrong, remove it from the schema."
            for text, rows in zip(self.rules_, breakers, strict=True)
            if len(rows)
        ]
        self.notes_ += notes
        self.warnings_ += notes

    def _fit_gap_rates(self, table: Any) -> None:
        if self.image_shape_ is None:
            shares = accidental_gaps(self._rulebook, self._fitted, table, self.gap_counts_)
            self._fitted = replace(self._fitted, gap_shares=shares)
        if self._rulebook.blanks:
            rates = {"gap_rates": gap_rates(self._rulebook, self._fitted, table)}
            self._fitted = replace(self._fitted, settings={**self._fitted.settings, **rates})
            self._read_rules()

    def _pixel_notes(self) -> list[str]:
        threshold = self._fitted.settings.get("threshold")
        pixel = next((column for column in self.columns_ if column.type == "pixel"), None)
        brightest = pixel.high if pixel else 0
        is_too_high = threshold is not None and threshold >= brightest
        if is_too_high and not all(span.column.type == "bit" for span in self.spans):
            raise InputError(
                f"No pixel lies above the threshold of {threshold:g}. Lower --threshold, or drop "
                "it if the table is not pixels, which are never negative."
            )
        notes = []
        if self.image_shape_:
            notes.append(f"Each row is an image of {shape_text(self.image_shape_)}.")
        if pixel is not None:
            how = "as grey levels" if threshold is None else f"as on above {threshold:g}"
            notes.append(f"Pixels from 0 to {pixel.high:g} are read {how}.")
        return notes

    def _state(self) -> FittedColumns:
        """Return the fitted record, with what has been added to ``not_missing_`` since."""
        check_is_fitted(self, "columns_")
        settings = self._fitted.settings
        if self.not_missing_ == tuple(settings.get("not_missing", ())):
            return self._fitted
        return replace(self._fitted, settings={**settings, "not_missing": list(self.not_missing_)})

    @property
    def schema_(self) -> dict[str, Any]:
        pairs = zip(self.names_, self.columns_, strict=True)
        types = {str(name): column.type for name, column in pairs}
        schema = {**self._fitted.settings, "columns": types}
        schema.pop("gap_rates", None)
        if "found_rules" in schema:
            schema["rules"] = schema.pop("found_rules")
        return schema

    @property
    def given_schema(self) -> dict[str, Any] | None:
        """What the user or the file said about the columns, which holds for other rows too."""
        settings = self._fitted.settings
        given = {key: settings[key] for key in _GIVEN_KEYS if key in settings}
        if len(set(settings.get("image_shape", [0]))) > 1:  # a square is recognised again
            given["image_shape"] = settings["image_shape"]
        if isinstance(settings.get("label"), str):
            given["label"] = settings["label"]
        return given or None

    @property
    def spans(self) -> list[Span]:
        """Each used column's name, ``Column`` and slice of the units."""
        return self._state().spans

    @property
    def rulebook(self) -> Rulebook:
        """:meta private:"""
        check_is_fitted(self, "columns_")
        return self._rulebook

    @property
    def graded_units(self) -> np.ndarray:
        """Whether each unit's value is a level between 0 and 1, and no chance of a bit."""
        return self._state().graded_units

    def file_conventions(self) -> FileConventions:
        """Return what a later file may be assumed to share with the training rows."""
        known = FileConventions.of(self.names_, self.image_shape_, self._fitted.settings)
        sizes = {name: column.size for name, column, _ in self.spans if column.size}
        answers = {name: column.answers for name, column, _ in self.spans if column.answers}
        return replace(known, sizes=sizes, answers=answers)

    def encode(self, X: TableLike, *, warn_unseen: bool = True) -> Encoded:
        """Match, clean and encode a table once, for its units and for every way back.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix of shape (n_rows, n_columns)
            A raw table with the columns of training.
        warn_unseen : bool, default True
            Whether to warn of values that become gaps because training never saw them.

        Returns
        -------
        Encoded
            With ``units``, ``scale`` and ``unseen``, and the methods ``filled``, ``certainty``
            and ``decoded``.

        Examples
        --------
        >>> import pandas as pd
        >>> import boltztune as bt
        >>> frame = pd.DataFrame({"kg": [70.5, None, 82.0]})
        >>> encoded = bt.TableEncoder().fit(frame).encode(frame)
        >>> encoded.n_gaps, encoded.filled([[0], [75.26], [0]])["kg"].tolist()
        (1, [70.5, 75.3, 82.0])
        """
        return Encoded(self._state(), X, warn_unseen=warn_unseen)

    def transform(self, X: TableLike) -> np.ndarray | sparse.csr_array | sparse.csr_matrix:
        """Return a table's visible units.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix of shape (n_rows, n_columns)
            A raw table with the columns of training.

        Returns
        -------
        ndarray or CSR matrix of shape (n_rows, n_units)
            float32 with NaN for gaps; uint8 for pure bits; sparse for sparse. It is
            float64 if a column has more digits than float32 holds.
        """
        encoded = Encoded(self._state(), X, warn_unseen=True)
        if encoded.units.dtype == np.uint8 and self.graded_units.all():  # grey levels, as bytes
            return encoded.units / np.float32(1 / encoded.scale)
        if encoded.strays is not None or any(span.column.is_group for span in self.spans):
            # Without their mark, the next step of a pipeline fills these cells like any gap.
            return np.where(np.isnan(encoded.units), np.nan, encoded.units)
        return encoded.units

    def inverse_transform(self, Z: TableLike, *, tidy: bool = False) -> pd.DataFrame | np.ndarray:
        """Return units as the user's columns, with the likeliest value of each category.

        Parameters
        ----------
        Z : array or sparse matrix of shape (n_rows, n_units)
            Units, or their probabilities.
        tidy : bool, default False
            Keep to what training had: each column's bounds and decimals, a constant's value, and
            the frame's dtypes.

        Returns
        -------
        DataFrame or ndarray of shape (n_rows, n_used_columns)
            A DataFrame if the encoder was fitted on one.
        """
        return decode(self._state(), Z, tidy=tidy)

    def whole_rows(
        self, Z: np.ndarray, given: Mapping[Any, Any], rng: np.random.Generator | None
    ) -> pd.DataFrame | np.ndarray:
        """Decode drawn units, with new identifiers, and with ``rng`` with accidental gaps.

        :meta private:
        """
        return whole_rows(self._state(), Z, given, rng)

    def fill(self, X: TableLike, Z: TableLike) -> Any:
        """Return a copy of ``X`` with its gaps, and nothing else, filled from the units ``Z``.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix of shape (n_rows, n_columns)
            The raw table.
        Z : array of shape (n_rows, n_units)
            Its units without gaps, as a model's ``impute`` gives them.

        Returns
        -------
        DataFrame, ndarray or sparse matrix
            With the shape of ``X``, and with a frame's index, names and dtypes.
        """
        return Matched(self._state(), X).filled(Z)

    def certainty(self, X: TableLike, Z: TableLike, deviations: TableLike) -> pd.DataFrame:
        """Return how sure each filled cell is.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix of shape (n_rows, n_columns)
            The raw table.
        Z, deviations : arrays of shape (n_rows, n_units)
            The units' means and standard deviations, from ``impute(..., return_std=True)``.

        Returns
        -------
        DataFrame of shape (n_rows, n_used_columns)
            For a bit or a category, the probability of the value filled in. For a number, the
            standard deviation in the column's own units. NaN for the known cells.
        """
        return Matched(self._state(), X).certainty(Z, deviations)

    def encode_given(self, given: Mapping[Any, Any]) -> np.ndarray:
        """Return the units that drawn rows have to keep.

        Parameters
        ----------
        given : mapping
            Values by column name. Both may be spelled as loosely as in a later table, and a
            number may be text. One outside the training range gets a warning.

        Returns
        -------
        ndarray of shape (n_units,)
            NaN where nothing is given.
        """
        return given_units(self._state(), given)

    def with_given(
        self, table: pd.DataFrame | np.ndarray, given: Mapping[Any, Any]
    ) -> pd.DataFrame | np.ndarray:
        """Put the given values into decoded rows, neither clipped nor rounded.

        Parameters
        ----------
        table : DataFrame or ndarray of shape (n_rows, n_used_columns)
            As ``inverse_transform`` gave it.
        given : mapping
            As for ``encode_given``.

        Returns
        -------
        DataFrame or ndarray
            A copy, with categories spelled as in training.
        """
        return with_given(self._state(), table, given)

    def used_columns(self, X: TableLike) -> list[Any]:
        """Return a table's own names of the columns that become units."""
        return Matched(self._state(), X).names

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return the units' names: the column's, or ``column=category``.

        Parameters
        ----------
        input_features : array of str or None
            A name for each column of training. If those had names, these must be the same.

        Returns
        -------
        ndarray of str, of shape (n_units,)
        """
        check_is_fitted(self, "columns_")
        names = self.names_ if input_features is None else self._checked_names(input_features)
        units = []
        for name, column in zip(names, self.columns_, strict=True):
            if column.is_group:
                units += [f"{name}={value}" for value in column.values]
            elif column.width:
                units.append(str(name))
        return np.array(units, dtype=object)

    def _checked_names(self, input_features: ArrayLike) -> list[Any]:
        # The messages begin as scikit-learn's do, whose checks look for them.
        names = list(np.asarray(input_features, dtype=object).ravel())
        if hasattr(self, "feature_names_in_") and names != self.names_:
            raise InputError(
                "input_features is not equal to feature_names_in_. Give the names that the "
                "training rows had, or none."
            )
        if len(names) != self.n_features_in_:
            raise InputError(
                "input_features should have length equal to number of features "
                f"({self.n_features_in_}), got {len(names)}. Give a name for each column."
            )
        return names

    def to_dict(self) -> dict[str, Any]:
        """Return the fitted state, as a model file holds it."""
        check_is_fitted(self, "columns_")
        return storage.dump(self._fitted)

    @classmethod
    def from_dict(cls, state: Mapping[str, Any]) -> Self:
        """Rebuild a fitted encoder, checking every part."""
        fitted = storage.load(state)
        encoder = cls(binned=fitted.binned)._adopt(fitted)
        return encoder.set_params(schema=encoder.schema_)

    @classmethod
    def for_units(
        cls, names: Sequence[Any], visible: str | Sequence[str], passes_through: bool = False
    ) -> Self:
        """Return an encoder that changes no value, for a model that was trained without one.

        It has a column for each unit. With ``passes_through`` it takes any number for any unit,
        as a model does that clips its input.
        """
        kinds = [visible] * len(names) if isinstance(visible, str) else visible
        fraction = Column("fraction")
        fitted = FittedColumns(
            names,
            [ANY_NUMBER if kind in ("gaussian", "binned") else fraction for kind in kinds],
            settings={},
            as_frame=True,
            binned="binned" in kinds,
            is_stand_in=True,
            passes_through=passes_through,
        )
        return cls(binned=fitted.binned)._adopt(fitted)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        inputs.allow_nan = inputs.sparse = inputs.string = inputs.categorical = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
