"""The transformer between a user's table and a model's visible units."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from boltztune._errors import InputError
from boltztune._files import StrPath
from boltztune._limits import check_limit
from boltztune._types import TableLike
from boltztune.tables import matching, storage
from boltztune.tables.columns import Column, holds_numbers
from boltztune.tables.conventions import FileConventions
from boltztune.tables.decisions import decide
from boltztune.tables.encoded import Encoded, Matched
from boltztune.tables.pixels import Survey
from boltztune.tables.schema import chosen_types, load_schema
from boltztune.tables.shapes import shape_text
from boltztune.tables.spans import Span, checked_units, spans_of

_VERSION = 1


class TableEncoder(TransformerMixin, BaseEstimator):
    """Turn a table of bits, categories, numbers or pixels into visible units, and back.

    Bits become 0 and 1, categories one-hot groups, pixels fractions, and gaps NaN. Real columns
    keep their units. Identifiers and dates are left out. A later table is matched by column
    name, or by position where there are no names.

    Parameters
    ----------
    schema : path, mapping or None
        Decisions to take as given, such as ``{"columns": {"rooms": "real"}}``, or a file from
        ``boltztune inspect --write-schema``.
    image_shape : tuple or None
        (height, width) or (height, width, channels), if each row is a row-major image.
    threshold : float or None
        Turn pixels into bits: on above this raw value.

    Attributes
    ----------
    visible_ : str or list of str
        The units' types, for a model's ``visible``.
    image_shape_ : tuple or None
    notes_ : list of str
        Decisions that the user should hear of.
    schema_ : dict
        Every decision, in the form that ``schema`` takes.
    """

    def __init__(
        self,
        schema: StrPath | Mapping[str, Any] | None = None,
        *,
        image_shape: tuple[int, ...] | None = None,
        threshold: float | None = None,
    ) -> None:
        self.schema = schema
        self.image_shape = image_shape
        self.threshold = threshold

    @staticmethod
    def is_needed(X: Any) -> bool:
        """Tell whether ``X`` holds anything but numbers from 0 to 1 and NaN."""
        table = matching.as_table(X)
        if isinstance(table, pd.DataFrame):
            if not all(holds_numbers(cells) for _, cells in table.items()):
                return True
            table = table.to_numpy(dtype=np.float32)
        survey = Survey.of(table)
        return survey.low < 0 or survey.high > 1

    def fit(self, X: Any, y: Any = None) -> Self:
        """Decide each column's type from the training rows."""
        given = {"image_shape": self.image_shape, "threshold": self.threshold}
        if self.image_shape is None and getattr(X, "ndim", 2) > 2:
            given["image_shape"] = X.shape[1:]
        settings = load_schema(self.schema) | {k: v for k, v in given.items() if v is not None}
        settings = load_schema(settings)
        table = matching.with_gaps(matching.as_table(X), settings.get("missing", ()))
        names = matching.names_of(table)
        chosen = chosen_types(settings, names)
        settings.pop("columns", None)
        decisions = decide(
            table,
            names,
            chosen,
            image_shape=settings.get("image_shape"),
            threshold=settings.get("threshold"),
            has_label="label" in settings or y is not None,
            not_missing=settings.get("not_missing", ()),
        )
        if not any(column.width for column in decisions.columns):
            raise InputError(f"No column is left to learn from. {' '.join(decisions.notes)}")
        if decisions.image_shape is not None:
            settings["image_shape"] = decisions.image_shape
        if isinstance(table, pd.DataFrame):
            units = matching.units_in((cells for _, cells in table.items()), decisions.columns)
            if units:
                settings["units"] = units
        self._adopt(names, decisions.columns, settings, isinstance(table, pd.DataFrame))
        self.notes_ = self._pixel_notes() + decisions.notes
        return self

    def _adopt(
        self, names: list[Any], columns: list[Column], settings: dict[str, Any], as_frame: bool
    ) -> None:
        widths = [column.width for column in columns]
        check_limit("columns", sum(widths), "The encoded table")
        shape = settings.get("image_shape")
        if shape is not None and (math.prod(shape) != sum(widths) or max(widths) > 1):
            raise InputError(
                f"Images of {shape_text(shape)} have {math.prod(shape):,} pixels, but the table "
                f"has {np.count_nonzero(widths):,} features, not all of which need be pixels. "
                "Correct --image-shape, or set a label apart with --label."
            )
        self.names_, self.columns_, self.image_shape_ = names, columns, shape
        self._settings, self._as_frame, self.notes_ = settings, as_frame, []
        self.not_missing_ = tuple(settings.get("not_missing", ()))
        self.n_features_in_ = len(names)
        self.__dict__.pop("feature_names_in_", None)
        if isinstance(names[0], str):
            self.feature_names_in_ = np.array(names, dtype=object)
        units = [
            {"real": "gaussian", "categorical": f"categorical:{name}"}.get(column.type, "bernoulli")
            for name, column in zip(names, columns, strict=True)
            for _ in range(column.width)
        ]
        self.visible_ = units[0] if set(units) in ({"bernoulli"}, {"gaussian"}) else units
        graded = ("fraction",) if "threshold" in settings else ("fraction", "pixel")
        self._is_graded = np.repeat([column.type in graded for column in columns], widths)
        self._spans = spans_of(names, columns)

    @property
    def graded_units(self) -> np.ndarray:
        """Whether each unit's value is a level between 0 and 1, and no chance of a bit."""
        return self._is_graded

    @property
    def spans(self) -> list[Span]:
        """Each used column's name, ``Column`` and slice of the units."""
        check_is_fitted(self, "columns_")
        return self._spans

    def _pixel_notes(self) -> list[str]:
        threshold = self._settings.get("threshold")
        pixel = next((column for column in self.columns_ if column.type == "pixel"), None)
        only_bits = all(column.type == "bit" for column in self.columns_ if column.width)
        if threshold is not None and not only_bits and threshold >= (pixel.high if pixel else 0):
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

    @property
    def schema_(self) -> dict[str, Any]:
        pairs = zip(self.names_, self.columns_, strict=True)
        return {**self._settings, "columns": {str(name): column.type for name, column in pairs}}

    def file_conventions(self) -> FileConventions:
        """Return what a later file may be assumed to share with the training rows."""
        return FileConventions.of(self.names_, self.image_shape_, self._settings)

    precedent = file_conventions

    def encode(self, X: TableLike, *, warn_unseen: bool = True) -> Encoded:
        """Match, clean and encode a table once, for its units and for the way back."""
        return self._encode(X, compact=True, warn_unseen=warn_unseen)

    def transform(self, X: Any) -> Any:
        """Return float32 units with NaN for gaps; uint8 for pure bits; sparse for sparse."""
        return self._encode(X, compact=False, warn_unseen=True).units

    def compact(self, X: Any) -> tuple[Any, float]:
        """Return ``(array, scale)`` whose product is ``transform(X)``, leaving bytes uncopied."""
        encoded = self._encode(X, compact=True, warn_unseen=True)
        return encoded.units, encoded.scale

    def _encode(self, X: TableLike, *, compact: bool, warn_unseen: bool) -> Encoded:
        spans = self.spans
        settings = self._settings | {"not_missing": self.not_missing_}
        return Encoded(
            X,
            self.names_,
            spans,
            settings,
            as_frame=self._as_frame,
            compact=compact,
            warn_unseen=warn_unseen,
        )

    def _match(self, X: TableLike) -> Matched:
        spans = self.spans
        settings = self._settings | {"not_missing": self.not_missing_}
        return Matched(X, self.names_, spans, settings, as_frame=self._as_frame)

    def inverse_transform(self, Z: Any, *, tidy: bool = False) -> Any:
        """Return units as the user's columns, with the likeliest value of each category.

        With ``tidy``, numbers stay within the training range and have as many decimals as there.
        """
        units = checked_units(Z, self.spans)
        frame = pd.DataFrame(
            {name: column.decode(units[:, span], tidy=tidy) for name, column, span in self.spans}
        ).infer_objects()
        return frame if self._as_frame else frame.to_numpy()

    def fill(self, X: Any, Z: Any) -> Any:
        """Return a copy of ``X`` with its gaps, and nothing else, filled from the units ``Z``."""
        return self._match(X).filled(Z)

    def certainty(self, X: Any, Z: Any, deviations: Any) -> pd.DataFrame:
        """Return how sure each filled cell is, and NaN for the known ones.

        For a bit or a category that is the probability of the value filled in. For a number it
        is the standard deviation, in the column's own units.
        """
        return self._match(X).certainty(Z, deviations)

    def used_columns(self, X: Any) -> list[Any]:
        """Return the names in ``X`` of the columns that ``inverse_transform`` gives, in order."""
        return self._match(X).names

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the units' names: the column's, or ``column=category``."""
        check_is_fitted(self, "columns_")
        names = [
            f"{name}={column.values[unit]}" if column.type == "categorical" else str(name)
            for name, column, _ in self.spans
            for unit in range(column.width)
        ]
        return np.array(names, dtype=object)

    def to_dict(self) -> dict[str, Any]:
        """Return the fitted state in JSON's types."""
        check_is_fitted(self, "columns_")
        shape = {"image_shape": list(self.image_shape_)} if self.image_shape_ else {}
        return {
            "version": _VERSION,
            "names": None if self.names_ == list(range(len(self.names_))) else self.names_,
            "columns": storage.dump_columns(self.columns_),
            "settings": self._settings | shape,
            "as_frame": self._as_frame,
        }

    @classmethod
    def from_dict(cls, state: Any) -> Self:
        """Rebuild a fitted encoder, checking every part."""
        storage.require(isinstance(state, dict), "not a table")
        storage.require(state.get("version") == _VERSION, "or is from a newer boltztune")
        storage.require(isinstance(state.get("settings"), dict), "settings")
        columns, settings = (
            storage.load_columns(state.get("columns")),
            load_schema(state["settings"]),
        )
        names = list(range(len(columns))) if state.get("names") is None else state["names"]
        storage.require(isinstance(names, list), "names")
        storage.require({type(name) for name in names} in ({int}, {str}), "names")
        storage.require(len(names) == len(set(names)) == len(columns), "names")
        encoder = cls()
        encoder._adopt(names, columns, settings, bool(state.get("as_frame")))
        return encoder.set_params(schema=encoder.schema_)

    @classmethod
    def for_units(cls, names: list[Any], visible: str | Sequence[str]) -> Self:
        """Return an encoder that changes no value, for a model that was trained without one."""
        kinds = [visible] * len(names) if isinstance(visible, str) else visible
        real, fraction = Column("real", low=-1e38, high=1e38), Column("fraction")
        encoder = cls()
        encoder._adopt(
            names, [real if kind == "gaussian" else fraction for kind in kinds], {}, True
        )
        encoder._is_graded[:] = False  # for all we know, they are bits
        return encoder

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        inputs.allow_nan = inputs.sparse = inputs.string = inputs.categorical = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
