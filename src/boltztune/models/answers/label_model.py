"""Drawing the label that was set apart in training, given the rest of a drawn row.

The label stays outside the machine, where it would leak into features and scores. Its model is a
record of its own: the label's units, fed by the machine's features as if those were hidden units.
"""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from boltztune._errors import BoltztuneWarning, InputError
from boltztune.machine.network import Network, Parameters
from boltztune.machine.rows import Rows
from boltztune.models.arguments.arrays import to_rows
from boltztune.models.fitted import Fitted
from boltztune.tables import TableEncoder
from boltztune.tables.parsing.names import quoted

_MOST_ROWS, _MOST_VALUES = 10_000, 2**22
_MOST_CLASSES = 200
_INVERSE_PENALTY = 0.3


def with_label_model(fitted: Fitted, rows: Rows, labels: np.ndarray | None) -> Fitted:
    """Return the record with a model of the label, if its table had a column for that."""
    if fitted.encoder is None or fitted.encoder.image_shape_ is not None:
        return fitted  # only a table's rows are drawn with their label
    name = fitted.encoder.schema_.get("label")
    if name is None or labels is None or labels.ndim != 1 or pd.isna(labels).all():
        return fitted
    count = min(_MOST_ROWS, _MOST_VALUES // fitted.network.widest + 1)
    labelled = np.flatnonzero(~pd.isna(labels))
    chosen = np.random.default_rng(0).permutation(labelled)[:count]
    column = pd.DataFrame({str(name): labels[chosen]}).infer_objects()
    schema = {
        "min_count": 1,
        "columns": {} if fitted.classes is None else {str(name): "categorical"},
    }
    try:
        encoder = TableEncoder(schema, binned=True).fit(column)
        targets = to_rows(encoder.transform(column), encoder.visible_, "error").calibrated
        if targets.state_numbers is None or targets.units.n_units > _MOST_CLASSES:
            raise InputError(f"It has more than {_MOST_CLASSES} values.")
    except InputError as error:
        message = f"Drawn rows will lack the label {quoted(name)}. {error}"
        warnings.warn(message, BoltztuneWarning, stacklevel=2)
        return fitted
    states = rows.with_units(fitted.units).states(chosen)
    layer = _regression(features_of(fitted, states), targets)
    label = Fitted(Network(targets.units, [layer], layer.visible_bias), encoder=encoder)
    return replace(fitted, label=label)


def features_of(fitted: Fitted, states: np.ndarray) -> np.ndarray:
    visible, hidden, *_ = fitted.network.infer(states)
    return np.hstack([visible @ fitted.units.basis, hidden]).astype(np.float32)


def _regression(features: np.ndarray, targets: Rows) -> Parameters:
    """Return the softmax regression of the label's states, as weights and biases of its units."""
    from sklearn.linear_model import LogisticRegression  # slow to import

    numbers: Any = targets.state_numbers
    support, centre = targets.units.variables[0].support, features.mean(0)
    weights = np.zeros((len(support), features.shape[1]))
    bias = np.where(np.isin(np.arange(len(support)), numbers), 0.0, -30.0)
    if len(np.unique(numbers)) > 1:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fit = LogisticRegression(C=_INVERSE_PENALTY).fit(features - centre, numbers[:, 0])
        fitted_states = fit.classes_[-len(fit.coef_) :]  # of two, the first stays at 0
        weights[fitted_states] = fit.coef_
        bias[fitted_states] = fit.intercept_ - fit.coef_ @ centre
    to_units = np.linalg.pinv(support)
    arrays = to_units @ (weights - weights[0]), to_units @ (bias - bias[0]), 0 * centre
    return Parameters(*(array.astype(np.float32) for array in arrays))
