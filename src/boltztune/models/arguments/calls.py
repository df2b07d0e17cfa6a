"""A call's input on its way to a network, and the answer on its way back: once each."""

import copy
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import validate_data

from boltztune._errors import InputError
from boltztune._masking import MIN_COUNT
from boltztune.machine.rows import Rows
from boltztune.machine.units import Units
from boltztune.models.arguments.arrays import check_names, check_width, to_rows, with_weights
from boltztune.models.arguments.partitions import is_partitioned
from boltztune.models.fitted import Fitted
from boltztune.models.parameters.settings import check_values
from boltztune.tables import Encoded, Table, TableEncoder
from boltztune.tables.alignments import clusters_of
from boltztune.tables.matching import from_arrow
from boltztune.tables.schema import load_schema

# An unseen value or a stray has no chance at all. A finite cost keeps the rows' order and mean.
UNSEEN_COST = 100.0
BROKEN_RULE_COST = 10.0  # for each of its cells; a real row breaks a rule now and then


class Input(NamedTuple):
    """Rows as a network takes them, with what is needed to answer in the caller's own terms."""

    rows: Rows
    given: Any
    encoded: Encoded | None

    def costs(self, encoder: TableEncoder | None) -> np.ndarray | None:
        """Return rows × used columns of nats, for the cells that the model cannot account for."""
        if self.encoded is None or encoder is None:
            return None
        costs = [
            UNSEEN_COST * x for x in (self.encoded.unseen, self.encoded.strays) if x is not None
        ]
        if encoder.rulebook.rules:
            costs.append(BROKEN_RULE_COST * broken_cells(encoder, self.rows))
        return np.max(costs, axis=0) if costs else None

    def charged(self, scores: np.ndarray, encoder: TableEncoder | None) -> np.ndarray:
        """Return the rows' scores less those costs."""
        if (costs := self.costs(encoder)) is None:
            return scores
        return np.where(costs.any(1), np.nan_to_num(scores) - costs.sum(1), scores)

    def decoded(self, values: np.ndarray) -> Any:
        return values if self.encoded is None else self.encoded.decoded(values)

    def filled(self, values: np.ndarray, *, tidy: bool = True) -> Any:
        """Return the caller's table with its gaps taken from ``values``."""
        if self.encoded is not None:
            return self.encoded.filled(values, tidy=tidy)
        if isinstance(self.given, pd.DataFrame):
            return pd.DataFrame(values, index=self.given.index, columns=self.given.columns)
        return values


def broken_cells(encoder: TableEncoder, rows: Rows) -> np.ndarray:
    """Return rows × used columns, True for the known cells that take part in a broken rule."""
    book, found = encoder.rulebook, np.zeros((len(rows), len(encoder.spans)), bool)
    places = [encoder.spans.index(span) for span in book.spans]
    for piece in rows.pieces() if book.rules else ():
        cells = book.cells(rows.dense(piece))
        for rule in book.rules:
            found[piece, [places[at] for at in rule.columns]] |= rule.broken(cells)[:, None]
    return found


def chooses_units(model: Any) -> bool:
    """Tell whether the model takes a raw table, for which it fits an encoder of its own."""
    return isinstance(model.visible, str) and model.visible in ("auto", "binned")


def is_a_raw_table(model: Any, X: Any) -> bool:
    """Tell whether a model that was told nothing of its units meets more than bits and greys."""
    is_unasked = model.visible is None and model.out_of_range == "error"
    is_frame = is_unasked and isinstance(X := from_arrow(X), pd.DataFrame)
    return is_unasked and (model.schema is not None or (is_frame and TableEncoder.is_needed(X)))


def bins_numbers(model: Any, X: Any) -> bool:
    """Fine-tuning takes numbers as they are, and so does a sparse matrix, unless bins are asked."""
    is_fine_tuned = hasattr(model, "n_finetune_iter")
    return str(model.visible) == "binned" or not (is_fine_tuned or sparse.issparse(X))


def with_units_named(model: Any, encoder: TableEncoder | None) -> Any:
    """A table of categories alone does not show that it was typed for the table model."""
    if encoder is None or not encoder.binned or encoder.image_shape_ is not None:
        return model
    return copy.copy(model).set_params(visible="binned")


def refuse_table(X: Any) -> None:
    """Its label and its weights would be dropped unnoticed."""
    if isinstance(X, Table):
        raise InputError("X is a Table, which only tune and compare take whole. Pass its .values.")
    if is_partitioned(X):
        raise InputError(
            "X is a Dask DataFrame, and this needs its rows in memory. A million are enough to "
            "fit on: pass X.sample(frac=...).compute()."
        )


def checked_table(estimator: Any, X: Any, *, reset: bool) -> Any:
    """Hold an array to scikit-learn's rules. A frame's columns are matched by their names."""
    refuse_table(X)
    if hasattr(X, "columns") or isinstance(X, Encoded):
        return X
    if isinstance(X, list) and np.ndim(X) == 2:  # NumPy would keep each None
        X = pd.DataFrame(X).mask(pd.isna, np.nan).infer_objects().to_numpy()
    try:
        return validate_data(
            estimator, X, reset=reset, accept_sparse="csr", dtype=None, ensure_all_finite=False
        )
    except ValueError as error:
        raise InputError(str(error)) from error


def schema_of(model: Any) -> dict[str, Any]:
    """Return its schema, with its ``min_count`` unless that is the default."""
    check_values(min_count=model.min_count)
    own = {} if model.min_count == MIN_COUNT else {"min_count": model.min_count}
    return load_schema(load_schema(model.schema) | own)


def read_for_training(model: Any, X: Any, weights: Any = None) -> tuple[Rows, TableEncoder | None]:
    """Return calibrated rows, and the encoder that was fitted for them if the model wants one."""
    if isinstance(X, Rows):
        return with_weights(X, weights).calibrated, model.encoder_ if chooses_units(model) else None
    refuse_table(X)
    encoder = None
    if chooses_units(model) or is_a_raw_table(model, X):
        encoder = TableEncoder(schema_of(model), binned=bins_numbers(model, X)).fit(X)
    elif model.schema is not None:
        raise InputError('A schema types the columns of a raw table. Add visible="auto".')
    visible = model.visible if encoder is None else encoder.visible_
    rows = with_weights(validated(model, X, visible, encoder).rows, weights)
    if model.early_stopping:
        rows = replace(rows, clusters=clusters_of(X))
    return rows.calibrated, encoder


def read_for_validation(model: Any, X: Any, train: Rows, encoder: TableEncoder | None) -> Rows:
    rows = validated(model, X, train.units, encoder).rows
    _check_columns(rows, train.units, train.feature_names, "X_valid's model")
    return rows.with_units(train.units)


def read(model: Any, fitted: Fitted, X: Any) -> Input:
    """Return the input of a fitted model's method."""
    refuse_table(X)
    if not isinstance(X, Rows) and fitted.encoder is None and getattr(X, "ndim", 2) == 2:
        try:
            validate_data(model, X, reset=False, skip_check_array=True)
        except ValueError as error:
            raise InputError(str(error)) from error
    # As in scikit-learn, only float32 stays so. Numbers far from 0 need float64 even then.
    precise = fitted.units.recodes or not _is_float32(X)
    given = validated(model, X, fitted.units, fitted.encoder, precise=precise)
    _check_columns(given.rows, fitted.units, fitted.feature_names, "the model")
    return given._replace(rows=given.rows.with_units(fitted.units))


def validated(
    model: Any,
    X: Any,
    visible: Any,
    encoder: TableEncoder | None,
    *,
    scale: float = 1.0,
    precise: bool = False,
) -> Input:
    """Encode and check ``X``. For a fitted model, ``visible`` is its ``Units``."""
    if isinstance(X, Rows):
        return Input(X, X, None)
    refuse_table(X)
    check_values(out_of_range=model.out_of_range)
    values, encoded = X, None
    if encoder is not None:
        encoded = X if isinstance(X, Encoded) else encoder.encode(X)
        values, scale = encoded.units, encoded.scale
    rows = to_rows(
        values,
        "bernoulli" if visible is None else visible,
        model.out_of_range,
        scale=scale,
        precise=precise,
    )
    return Input(rows, X, encoded)


def _check_columns(rows: Rows, units: Units, names: np.ndarray | None, whose: str) -> None:
    check_width(rows.shape[1], units.n_columns, whose)
    check_names(rows.feature_names, names)


def _is_float32(X: Any) -> bool:
    dtypes = X.dtypes if isinstance(X, pd.DataFrame) else [getattr(X, "dtype", None)]
    return all(dtype == np.float32 for dtype in dtypes)
