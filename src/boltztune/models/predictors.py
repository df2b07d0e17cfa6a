"""Predicting a label that is one more column of the table model."""

# ruff: noqa: RUF009  # these calls return fields

import math
from collections.abc import Hashable, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from boltztune._errors import InputError
from boltztune._types import Labels, TableLike
from boltztune.inference.imputation import Filling
from boltztune.machine.network import Network
from boltztune.machine.rows import Rows
from boltztune.machine.units import UnitName, Units
from boltztune.models.answers.filling import fill_rows
from boltztune.models.arguments.calls import checked_table, read, read_for_training
from boltztune.models.arguments.labels import amounts_in
from boltztune.models.arguments.partitions import by_partition
from boltztune.models.classifiers import ByProbabilities
from boltztune.models.estimator import Estimator
from boltztune.models.fitted import Fitted
from boltztune.models.parameters.settings import Auto, CommonParameters, count, number
from boltztune.models.parameters.table_settings import settings_to_predict
from boltztune.models.rbm import RBM
from boltztune.training.run import Run


@dataclass(repr=False, eq=False)
class Predictor(Estimator):
    """The parameters are described in ``RBMClassifier``."""

    n_components: int | Auto = count("auto", per_layer=True)  # type: ignore[assignment]
    _: KW_ONLY
    n_iter: int | Auto = count("auto", least=0, per_layer=True)  # type: ignore[assignment]
    label_weight: float | Auto = number("auto", per_layer=True)
    n_models: int = count(3)
    n_sweeps: int = count(50)
    n_jobs: int | None = -1
    visible: UnitName | Sequence[UnitName] | None = "binned"

    architecture = "rbm"
    _weights_attribute = "n_features_in_"

    def fit(self, X: TableLike, y: Labels) -> Self:
        """Learn the rows together with their labels. A failed fit leaves the model as it was.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix of shape (n_rows, n_columns)
            A raw table, in which NaN or None marks a gap.
        y : array of shape (n_rows,)
            A row whose label is None or NaN still teaches the relations between the columns.
        """
        machine, rows, parts = self._prepared(X, y)

        def train(member: RBM, is_first: bool = True) -> Fitted:
            run = member.start(rows, records_error=False, cells_only=True)
            run.advance()
            return run.snapshot().fitted_

        self.fitted_ = replace(machine._fit_with(train, rows), **parts)
        return self

    def start(self, X: TableLike, y: Labels, **options: Any) -> Run[Self]:
        """:meta private:"""
        machine, rows, parts = self._prepared(X, y)
        run = machine.start(rows, records_error=False, cells_only=True)
        return run.presented(lambda rbm: self._copy_with(replace(rbm.fitted_, **parts)))

    def machine_for(self, rows: Rows) -> RBM:
        """Return the RBM that is to learn these rows.

        :meta private:
        """
        names = [x.name for x in fields(CommonParameters)] + ["n_models", "n_jobs", "label_weight"]
        own: dict[str, Any] = {name: getattr(self, name) for name in names} | {"schema": None}
        usual = settings_to_predict(rows)
        own |= {name: x for name, x in usual.items() if str(own[name]) == "auto"}
        if own["algorithm"] != "pl" or self.early_stopping:
            raise InputError(
                f"{type(self).__name__} learns by pl, without early stopping. Leave out algorithm "
                "and early_stopping, or use DBNClassifier."
            )
        return _Machine(**own)

    def _prepared(self, X: TableLike, y: Labels) -> tuple[RBM, Rows, dict[str, Any]]:
        """Return the machine, its rows, and what the record must have besides."""
        rows, encoder = read_for_training(self, self._as_table(X, reset=True))
        label, classes = self._label(y, len(rows))
        both = rows.beside(label).calibrated
        parts = {"encoder": encoder, "classes": classes, "summary": None, "feature_names": None}
        return self.machine_for(both), both, parts

    def _label(self, y: Labels, n_rows: int) -> tuple[Rows, np.ndarray | None]:
        raise NotImplementedError

    def _answer(self, X: TableLike) -> Filling:
        """Return the label's columns, filled."""
        fitted = self.fitted_
        units, width = fitted.units, 1 if fitted.classes is None else len(fitted.classes)
        if not isinstance(X, Rows):
            X = read(self, _without_label(fitted, width), self._as_table(X, reset=False)).rows
        values = np.hstack([X.dense(), np.full((len(X), width), np.nan)])
        rows = Rows(values, units, has_gaps=True, dtype=np.float64)
        if rows.state_numbers is None:
            filling = _from_free_energies([x.rbm for x in fitted.cell_models], rows)
        else:
            settings: Any = {"n_sweeps": math.ceil(self.n_sweeps / len(fitted.cell_models))}
            filling = fill_rows(replace(fitted, encoder=None), rows, n_jobs=self.n_jobs, **settings)
        return Filling(*(array[:, -width:] for array in filling))

    def _as_table(self, X: Any, *, reset: bool) -> Any:
        return X if isinstance(X, Rows) else checked_table(self, X, reset=reset)

    def _show_weights(self, fitted: Fitted) -> None:
        if fitted.classes is not None:
            self.classes_ = fitted.classes

    def _with_present_weights(self, fitted: Fitted) -> Fitted:
        return fitted

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted is not None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        return tags


@dataclass(repr=False, eq=False)
class _Machine(RBM):
    """The conditional of its last variable counts ``label_weight`` times."""

    label_weight: float = number(1.0)


@dataclass(repr=False, eq=False)
class RBMClassifier(ByProbabilities, Predictor):
    """A classifier for tables, in which the label is one more column of the machine.

    Gaps, categories and rows without a label need no preparing. It takes the parameters of ``RBM``
    that apply to pl, and "auto" follows the size of the table.

    Parameters
    ----------
    n_components, n_iter : int or "auto", default="auto"
        Hidden units and epochs.
    label_weight : float or "auto", default="auto"
        How many times the label's conditional counts, beside that of each other column. With 1
        the training is generative; larger values make it more discriminative.
    n_models : int, default=3
        The number of machines whose answers are averaged.
    n_sweeps : int, default=50
        Gibbs sweeps over a row's gaps, which the machines share. A whole row needs none.
    n_jobs : int or None, default=-1
        Threads; -1 is all cores. The result does not depend on it.
    unlabelled : object, default=None
        One more label that means "no label", such as −1.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    encoder_, n_features_in_
        As in ``RBM``.

    Examples
    --------
    >>> import pandas as pd
    >>> import boltztune as bt
    >>> X = pd.DataFrame({"legs": [6, 0, 6, None] * 25, "lives": ["land", "sea"] * 50})
    >>> model = bt.RBMClassifier(random_state=0).fit(X, ["ant", "whale", None, "whale"] * 25)
    >>> model.predict(X[:4]).tolist()
    ['ant', 'whale', 'ant', 'whale']
    """

    _: KW_ONLY
    unlabelled: Hashable = None

    @by_partition
    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Return each class's probability, in the order of ``classes_``.

        Returns
        -------
        probabilities : ndarray of shape (n_rows, n_classes)
        """
        chances = self._answer(X).values.clip(np.finfo(np.float32).tiny)
        return chances / chances.sum(1, keepdims=True)

    def _label(self, y: Labels, n_rows: int) -> tuple[Rows, np.ndarray]:
        labelled, classes, targets = self._classes_of(y, n_rows)
        one_hot = np.full((n_rows, len(classes)), np.nan)
        one_hot[labelled] = targets[:, None] == np.arange(len(classes))
        units = Units.named("categorical:label", len(classes))
        return Rows(one_hot, units, has_gaps=len(labelled) < n_rows), classes


class RBMRegressor(RegressorMixin, Predictor):
    """As ``RBMClassifier``, whose parameters it takes, for a label that is a number.

    Examples
    --------
    >>> import numpy as np
    >>> import boltztune as bt
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> model = bt.RBMRegressor(random_state=0).fit(X, 3 * X[:, 0] - X[:, 1])
    >>> model.predict([[1.0, 1.0]]).round().tolist()
    [2.0]
    """

    @by_partition
    def predict(
        self, X: TableLike, return_std: bool = False
    ) -> np.ndarray | tuple[np.ndarray, np.ndarray]:
        """Return each row's expected label.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix of shape (n_rows, n_columns)
        return_std : bool, default=False
            Also return the label's standard deviation given the row.
        """
        values, deviations = (array[:, 0] for array in self._answer(X))
        return (values, deviations) if return_std else values

    def score(self, X: TableLike, y: Labels, sample_weight: ArrayLike | None = None) -> float:
        """Return R² on the rows that have a label."""
        from sklearn.metrics import r2_score  # slow to import

        predicted = np.asarray(self.predict(X))
        labelled = ~np.isnan(amounts := amounts_in(self, y, len(predicted)))
        weights = None if sample_weight is None else np.asarray(sample_weight)[labelled]
        return float(r2_score(amounts[labelled], predicted[labelled], sample_weight=weights))

    def _label(self, y: Labels, n_rows: int) -> tuple[Rows, None]:
        amounts = amounts_in(self, y, n_rows)[:, None]
        has_gaps = bool(np.isnan(amounts).any())
        return Rows(amounts, Units.named("binned", 1), has_gaps, dtype=np.float64), None


def _without_label(fitted: Fitted, width: int) -> Fitted:
    """Return a record that reads the other columns. Their units need no calibration for that."""
    units = Units.named(fitted.units.visible[:-width], fitted.units.n_columns - width)
    return Fitted(Network(units, fitted.network.layers), encoder=fitted.encoder)


def _from_free_energies(rbms: list[Network], rows: Rows) -> Filling:
    """Grey levels have no cells to sweep over, so gaps stand at their mean-field values."""
    kind, own = rbms[0].units.variables[-1]

    def means_of_label(states: np.ndarray) -> np.ndarray:
        chances = []
        for rbm in rbms:
            visible, (weights, bias, _) = rbm.infer(states)[0], rbm.layers[0]
            others = rbm.total_input([visible], 1) - visible[:, own] @ weights[own]
            scores = kind.score_outcomes(others, weights[own], bias[own], rbm.hidden_units)[1]
            chances.append(special.softmax(scores, axis=1))
        return np.mean(chances, axis=0)

    means = rows.with_units(rbms[0].units).map(means_of_label, np.float64, rbms[0].widest)
    return Filling(kind.filled_values(means), kind.deviations(means, means * (1 - means)))
