"""What all estimators share: their parameters, their input and their file."""

import sys
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from boltztune._errors import InputError
from boltztune._files import StrPath
from boltztune.engines.rows import Rows, Scaling
from boltztune.engines.units import Units
from boltztune.models.inputs import check_names, check_width, to_rows
from boltztune.models.settings import check_values
from boltztune.models.training import Record

if TYPE_CHECKING:
    from boltztune.tables import TableEncoder

# Called with the layer, the epoch, and a function that returns the model as trained so far.
OnEpoch = Callable[[int, int, Callable[[], Any]], None]


@dataclass(repr=False, eq=False)
class Estimator(BaseEstimator):
    """The parameters are described in ``RBM``."""

    n_components: Any = 100
    _: KW_ONLY
    learning_rate: Any = "auto"
    weight_decay: Any = 1e-5
    momentum: Any = 0.5
    algorithm: Any = "cd"
    gibbs_steps: Any = 1
    batch_size: Any = 20
    n_iter: Any = 10
    centering: Any = "auto"
    init_scale: Any = 0.1
    learning_rate_schedule: Any = "constant"
    init_bias: str = "log-odds"
    shuffle: bool = True
    visible: Any = "bernoulli"
    out_of_range: str = "error"
    early_stopping: bool = False
    validation_fraction: float = 0.1
    n_iter_no_change: int = 5
    monitor: bool = False
    engine: str = "auto"
    device: str = "cpu"
    verbose: int = 0
    random_state: Any = None

    if TYPE_CHECKING:  # fitted state, which the dataclass must not take for parameters
        encoder_: TableEncoder | None = None
        _scaling: Scaling | None = None
        _units: Units | None = None
        _history: Any = ()
    else:
        encoder_ = _scaling = _units = None
        _history = ()
    _fitted_attribute: ClassVar[str]
    _records_error = True  # off for a search's trials, whose history nobody reads

    @property
    def history_(self) -> pd.DataFrame:
        """One row for each epoch of each layer."""
        check_is_fitted(self)
        return pd.DataFrame(list(self._history))

    def prepare(self, X: Any, scale: float = 1.0) -> Rows:
        """Validate ``X * scale`` once, for many fits or scores; every method takes the result.

        Methods that are given prepared rows work in float32 and return plain arrays.
        """
        visible = self._units if self._chooses_units and self._units else self.visible
        return self._to_rows(X, visible, scale, keep_float64=False)

    @property
    def _chooses_units(self) -> bool:
        return isinstance(self.visible, str) and self.visible == "auto"

    def _training_rows(self, X: Any) -> Rows:
        """Prepare rows and remember their columns. With visible="auto", fit an encoder first."""
        visible = self.visible
        if not self._chooses_units:
            self.encoder_ = None
        elif not isinstance(X, Rows):
            from boltztune.tables import TableEncoder

            self.encoder_ = TableEncoder().fit(X)
            visible = self.encoder_.visible_
        rows = self._to_rows(X, visible, 1.0, keep_float64=False)
        self._adopt(rows)
        return rows

    def save(self, path: StrPath) -> None:
        """Write the model as a safetensors file, which ``boltztune.load`` reads."""
        from boltztune.models.storage import save  # it imports every estimator

        check_is_fitted(self)
        save(self, path)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, self._fitted_attribute)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def _check_parameters(self, rows: Rows) -> None:
        """Raise what ``fit`` would raise about the parameters, without training."""
        raise NotImplementedError

    def _to_rows(self, X: Any, visible: Any, scale: float, *, keep_float64: bool) -> Rows:
        if isinstance(X, Rows):
            return X
        check_values(out_of_range=self.out_of_range)
        if self.encoder_ is not None:
            X, scale = self.encoder_.compact(X)
        return to_rows(X, visible, self.out_of_range, scale=scale, keep_float64=keep_float64)

    def _adopt(self, rows: Rows) -> None:
        """Remember the columns of the rows that the model was trained on."""
        self.n_features_in_ = rows.shape[1]
        self._units, self._scaling = rows.units, rows.own_scaling
        self.__dict__.pop("feature_names_in_", None)
        if rows.feature_names is not None:
            self.feature_names_in_ = rows.feature_names
        self._use_encoder(self.encoder_)

    def _use_encoder(self, encoder: "TableEncoder | None") -> None:
        """Take raw tables from now on. To scikit-learn, the features are then their columns."""
        self.encoder_ = encoder
        if encoder is not None:
            self.n_features_in_ = encoder.n_features_in_
            self.__dict__.pop("feature_names_in_", None)
            if hasattr(encoder, "feature_names_in_"):
                self.feature_names_in_ = encoder.feature_names_in_

    def _read(self, X: Any) -> Rows:
        """Return rows for a fitted model, in the user's units."""
        check_is_fitted(self)
        if not isinstance(X, Rows) and self.encoder_ is None and getattr(X, "ndim", 2) == 2:
            try:
                validate_data(self, X, reset=False, skip_check_array=True)
            except ValueError as error:
                raise InputError(str(error)) from error
        rows = self._to_rows(X, self._units or self.visible, 1.0, keep_float64=True)
        self._check_columns(rows)
        return rows

    def _check_columns(self, rows: Rows, name: str = "the model") -> None:
        check_width(rows.shape[1], (self._units or rows.units).n_columns, name)
        check_names(rows.feature_names, getattr(self, "feature_names_in_", None))

    def _standardised(self, X: Any) -> Rows:
        """Return rows for a fitted model, in its own units."""
        return self._read(X).standardised(self._scaling)

    def _hold_out(self, n_rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the row numbers to train on and those that early stopping watches."""
        order = np.random.default_rng(seed).permutation(n_rows)
        n_held = max(1, round(self.validation_fraction * n_rows))
        if n_held >= n_rows:
            raise InputError(
                f"Early stopping cannot hold out {n_held} of {n_rows} rows. "
                "Pass X_valid, lower validation_fraction, or set early_stopping=False."
            )
        return np.sort(order[n_held:]), np.sort(order[:n_held])

    def _report(
        self, record: Record, on_epoch: OnEpoch | None, snapshot: Callable[[], Any]
    ) -> None:
        if self.verbose:
            cells = (f"{key} {value:.4g}" for key, value in record.items())
            print(f"[{type(self).__name__}] {', '.join(cells)}", file=sys.stderr)
        if on_epoch is not None:
            on_epoch(record["layer"], record["epoch"], snapshot)
