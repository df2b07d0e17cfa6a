"""What all estimators share: their parameters, their fitted record and their file."""

import copy
import math
import sys
from dataclasses import dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from boltztune._errors import InputError
from boltztune._files import StrPath
from boltztune._outputs import guarded
from boltztune._types import TableLike
from boltztune.machine.rows import Rows
from boltztune.models.arguments.calls import chooses_units, validated
from boltztune.models.fitted import Fitted
from boltztune.models.parameters.settings import CommonParameters
from boltztune.models.saving.model_file import file_of, write_model
from boltztune.tables import TableEncoder
from boltztune.training.run import Record


@dataclass(repr=False, eq=False)
class Estimator(CommonParameters, BaseEstimator):
    architecture: ClassVar[Literal["rbm", "dbn", "dbm"]]
    _weights_attribute: ClassVar[str]
    if TYPE_CHECKING:  # the dataclass must not take it for a parameter
        _fitted: Fitted | None = None
    else:
        _fitted = None

    @property
    def fitted_(self) -> Fitted:
        """All that was learnt, with the weights as the public attributes hold them now."""
        check_is_fitted(self)
        return self._with_present_weights(self._fitted)

    @fitted_.setter
    def fitted_(self, fitted: Fitted) -> None:
        self._fitted = fitted
        self._show_weights(fitted)
        self.n_features_in_, names = fitted.units.n_columns, fitted.feature_names
        if fitted.encoder is not None:  # to scikit-learn, the features are the raw table's columns
            self.n_features_in_ = fitted.encoder.n_features_in_
            names = getattr(fitted.encoder, "feature_names_in_", None)
        self.__dict__.pop("feature_names_in_", None)
        if names is not None:
            self.feature_names_in_ = names

    @property
    def encoder_(self) -> TableEncoder | None:
        """What turns a raw table into units, if the model takes raw tables."""
        return None if self._fitted is None else self._fitted.encoder

    @encoder_.setter
    def encoder_(self, encoder: TableEncoder | None) -> None:
        self.fitted_ = replace(self.fitted_, encoder=encoder)

    @property
    def history_(self) -> pd.DataFrame:
        """One row for each epoch of each layer."""
        return pd.DataFrame(list(self.fitted_.history))

    def prepare(self, X: TableLike, scale: float = 1.0) -> Rows:
        """Validate rows once, for many fits or scores.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_rows, n_columns)
        scale : float, default=1.0
            A factor for all values, so that bytes need no copy as floats. A model with an
            ``encoder_`` ignores it.

        Returns
        -------
        rows : object
            Every method takes it in place of ``X``, then works in float32 and returns arrays.

        Examples
        --------
        >>> import boltztune as bt
        >>> rows = bt.RBM().prepare([[0, 0, 255], [255, 255, 0]], scale=1 / 255)
        >>> [bt.RBM(width).fit(rows).transform(rows).shape for width in (2, 4)]
        [(2, 2), (2, 4)]
        """
        if not (isinstance(scale, Real) and 0 < float(scale) < math.inf):
            raise InputError(f"scale is {scale!r}. Use a number above 0, such as 1 / 255.")
        visible = self.visible
        if (chooses_units(self) or self.encoder_) and not isinstance(X, Rows):
            if self._fitted is None:
                raise InputError(
                    f"With visible={visible!r}, the columns' types are only known after fit. Call "
                    "fit first, or prepare a TableEncoder's output with visible=encoder.visible_."
                )
            visible = self._fitted.units.visible
        return validated(self, X, visible, self.encoder_, scale=scale).rows

    def save(self, path: StrPath, *, force: bool = False) -> None:
        """Write the model as a safetensors file, which ``boltztune.load`` reads.

        Parameters
        ----------
        path : str or path
            An existing model file is replaced, and only by a complete one.
        force : bool, default=False
            Also replace a file that is read-only, or that holds no model.
        """
        with guarded(force=force):
            write_model(file_of(self), path)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, self._weights_attribute)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def _show_weights(self, fitted: Fitted) -> None:
        """Set the public attributes that hold the weights."""
        raise NotImplementedError

    def _with_present_weights(self, fitted: Any) -> Fitted:
        """Read those attributes back, since users may edit them."""
        raise NotImplementedError

    def _copy_with(self, fitted: Fitted) -> Self:
        model = copy.copy(self)
        model.fitted_ = fitted
        return model

    def _print_if_verbose(self, record: Record) -> None:
        if self.verbose:
            cells = (f"{key} {value:.4g}" for key, value in record.items())
            print(f"[{type(self).__name__}] {', '.join(cells)}", file=sys.stderr)
