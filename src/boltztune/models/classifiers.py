"""Classifiers: a pretrained stack with a softmax layer, fine-tuned by backpropagation."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin

from boltztune._errors import InputError
from boltztune._limits import check_limit
from boltztune._types import Labels, TableLike
from boltztune.machine.rows import Rows
from boltztune.models.estimator import Estimator
from boltztune.models.fitted import Fitted
from boltztune.models.labels import known_labels
from boltztune.models.planning import hold_out, parameters_of, plan_fine_tuning, plan_stack
from boltztune.models.reading import read, read_for_training, read_for_validation
from boltztune.models.stacks import DBM, DBN, JointParameters
from boltztune.tables.labels import respelled
from boltztune.training.cache import LayerCache
from boltztune.training.fine_tuning import (
    FINE_TUNING,
    FineTuningStage,
    Labelled,
    class_probabilities,
    feed_forward,
)
from boltztune.training.greedy import Data, base_bias
from boltztune.training.pretraining import pretraining_stages
from boltztune.training.run import Learnt, OnEpoch, Record, Run, Stage

MIN_ROWS_TO_HOLD_OUT = 200  # below this, the few held-out rows would stop training by chance


@dataclass(repr=False, eq=False)
class Classifier(ClassifierMixin, Estimator):
    """The parameters are described in ``DBNClassifier``."""

    n_components: int | Sequence[int] = (100, 100)
    _: KW_ONLY
    n_finetune_iter: int = 50
    finetune_learning_rate: float = 0.01
    finetune_batch_size: int = 64
    dropout: float = 0.1
    early_stopping: bool = True
    n_iter_no_change: int = 15
    unlabelled: Hashable = None

    _weights_attribute = "coefs_"

    def fit(
        self,
        X: TableLike,
        y: Labels,
        *,
        X_valid: TableLike | None = None,
        y_valid: Labels | None = None,
        on_epoch: OnEpoch | None = None,
        cache: LayerCache | None = None,
    ) -> Self:
        """Pretrain on all rows, then fine-tune on those with a label.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_rows, n_columns)
        y : array of shape (n_rows,)
        X_valid, y_valid : like ``X`` and ``y``, optional
            They steer early stopping. Without them, ``validation_fraction`` of the labelled rows
            do, if there are at least 200.
        on_epoch, cache
            As in ``DBN.fit``. During pretraining, a snapshot is the stack alone.

        Returns
        -------
        self

        Examples
        --------
        >>> import boltztune as bt
        >>> model = bt.DBNClassifier((4,)).fit([[0, 1], [1, 0], [1, 1]], ["a", "b", None])
        >>> model.classes_.tolist()
        ['a', 'b']
        """
        run = self.start(X, y, X_valid=X_valid, y_valid=y_valid, cache=cache)
        run.advance(on_epoch=on_epoch)
        self.fitted_ = run.snapshot().fitted_
        return self

    def start(
        self,
        X: TableLike,
        y: Labels,
        *,
        X_valid: TableLike | None = None,
        y_valid: Labels | None = None,
        cache: LayerCache | None = None,
        records_error: bool = True,
    ) -> Run[Self | DBN | DBM]:
        """Begin a training that can be paused. The model itself is not changed.

        Parameters
        ----------
        X, y, X_valid, y_valid, cache
            As in ``fit``.
        records_error : bool, default=True
            Whether ``history_`` gets the training error of pretraining.

        Returns
        -------
        run : object
            As in ``DBN.start``. During pretraining, a snapshot is the stack alone.

        Examples
        --------
        >>> import boltztune as bt
        >>> run = bt.DBNClassifier((4,), n_iter=2).start([[0, 1], [1, 0]], ["a", "b"])
        >>> run.advance(3)
        >>> run.snapshot().history_["layer"].tolist()
        [1, 1, -1]
        """
        if (X_valid is None) != (y_valid is None):
            raise InputError("X_valid and y_valid go together. Pass both, or neither.")
        rows, encoder = read_for_training(self, X)
        plan, tuning = plan_stack(self._unfitted_stack(), rows), plan_fine_tuning(self)
        classes, train = self._with_classes(rows, y)
        valid = None
        if X_valid is not None:
            valid = self._among(classes, read_for_validation(self, X_valid, rows, encoder), y_valid)
        elif self.early_stopping and len(train.rows) >= MIN_ROWS_TO_HOLD_OUT:
            parts = hold_out(len(train.rows), self.validation_fraction, tuning.seed)
            train, valid = map(train.take, parts)

        def stages() -> Iterator[Stage]:
            base = base_bias(rows.units, rows.mean, len(rows))
            stack = yield from pretraining_stages(
                plan, Data(rows), base, cache=cache, records_error=records_error
            )
            yield FineTuningStage(tuning, stack, len(classes), train, valid)

        def present(learnt: Learnt, history: list[Record]) -> Self | DBN | DBM:
            trained_as = list(map(parameters_of, plan.layers))
            fitted = Fitted(learnt.network, history, rows.feature_names, encoder, trained_as)
            if learnt.fine_tuned is None:
                return self._stack_of(fitted)
            return self._copy_with(replace(fitted, fine_tuned=learnt.fine_tuned, classes=classes))

        return Run(stages(), plan.n_epochs + len(tuning.epochs), present, self._print_if_verbose)

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Return each class's probability.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_rows, n_columns)

        Returns
        -------
        probabilities : ndarray of shape (n_rows, n_classes)
            In the order of ``classes_``.

        Examples
        --------
        >>> import boltztune as bt
        >>> model = bt.DBNClassifier((4,), random_state=0).fit([[0, 1], [1, 0]], ["a", "b"])
        >>> model.predict_proba([[1, 0]]).round()
        array([[0., 1.]])
        """
        fitted = self.fitted_
        assert fitted.fine_tuned is not None
        rows = read(self, fitted, X).rows
        chances = class_probabilities(fitted.network, fitted.fine_tuned, rows).astype(np.float64)
        return chances / chances.sum(1, keepdims=True)

    def predict(self, X: TableLike) -> np.ndarray:
        """Return each row's most probable label.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_rows, n_columns)

        Returns
        -------
        labels : ndarray of shape (n_rows,)

        Examples
        --------
        >>> import boltztune as bt
        >>> model = bt.DBNClassifier((4,), random_state=0).fit([[0, 1], [1, 0]], ["a", "b"])
        >>> model.predict([[1, 0]]).tolist()
        ['b']
        """
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def score(self, X: TableLike, y: Labels, sample_weight: ArrayLike | None = None) -> float:
        """Return the share of the labelled rows that are predicted right.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_rows, n_columns)
        y : array of shape (n_rows,)
        sample_weight : array of shape (n_rows,), optional

        Returns
        -------
        accuracy : float

        Examples
        --------
        >>> import boltztune as bt
        >>> model = bt.DBNClassifier((4,), random_state=0).fit([[0, 1], [1, 0]], ["a", "b"])
        >>> model.score([[1, 0], [1, 1]], ["b", None])
        1.0
        """
        predicted = self.predict(X)
        labelled, labels = known_labels(self, y, len(predicted))
        weights = None if sample_weight is None else np.asarray(sample_weight)[labelled]
        is_right = predicted[labelled] == respelled(labels, self.classes_)
        return float(np.average(is_right, weights=weights))

    def _with_classes(self, rows: Rows, y: Labels) -> tuple[np.ndarray, Labelled]:
        labelled, labels = known_labels(self, y, len(rows))
        classes, targets = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise InputError("y holds only one class. A classifier needs at least two.")
        check_limit("categories", len(classes), "y")
        if len(labelled) < len(rows):
            rows = rows.take(labelled)
        return classes, Labelled(rows, targets)

    def _among(self, classes: np.ndarray, rows: Rows, y: Any) -> Labelled:
        labelled, labels = known_labels(self, y, len(rows))
        targets = pd.Index(classes).get_indexer(respelled(labels, classes))
        return Labelled(rows.take(labelled), targets)

    def _unfitted_stack(self) -> DBN | DBM:
        kind = DBM if self.architecture == "dbm" else DBN
        names = {field.name for field in fields(kind)} & set(vars(self))
        stack = kind(**{name: getattr(self, name) for name in names})
        stack.early_stopping = False
        return stack

    def _stack_of(self, fitted: Fitted) -> DBN | DBM:
        history = [record for record in fitted.history if record["layer"] != FINE_TUNING]
        stack = self._unfitted_stack()
        stack.fitted_ = replace(fitted, history=history, fine_tuned=None, classes=None)
        return stack

    def _show_weights(self, fitted: Fitted) -> None:
        if fitted.fine_tuned is None or fitted.classes is None:
            raise ValueError("a classifier needs classes and fine-tuned weights")
        self.stack_, self.classes_ = self._stack_of(fitted), fitted.classes
        self.coefs_, self.intercepts_ = fitted.fine_tuned.weights, fitted.fine_tuned.biases

    def _with_present_weights(self, fitted: Fitted) -> Fitted:
        stack = self.stack_.fitted_.network
        fine_tuned = feed_forward(stack, self.coefs_, self.intercepts_)
        return replace(fitted, network=stack, fine_tuned=fine_tuned, classes=self.classes_)


class DBNClassifier(Classifier):
    """A ``DBN``, whose parameters it takes, with a softmax layer and supervised fine-tuning.

    Labels may be of any type. Rows whose label is None or NaN take part in pretraining only.
    ``n_iter=0`` skips pretraining.

    Parameters
    ----------
    n_finetune_iter : int, default=50
        Epochs of backpropagation, on the CPU, with Adam. An epoch has at least 20 steps.
    finetune_learning_rate : float, default=0.01
        Adam's first rate, which falls linearly. Wide layers want about 0.002.
    finetune_batch_size : int, default=64
    dropout : float in [0, 1), default=0.1
        Share of the hidden units that are left out of each step.
    early_stopping : bool, default=True
        Keep the fine-tuning epoch with the best Brier score on validation rows.
    n_iter_no_change : int, default=15
    unlabelled : object, default=None
        One more label that means "no label", such as −1.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    stack_ : the pretrained stack, before fine-tuning.
    coefs_, intercepts_ : lists with the fine-tuned weights (inputs × outputs) and biases.
    history_ : DataFrame. Fine-tuning has layer −1, and its errors are misclassified shares.

    Examples
    --------
    >>> import boltztune as bt
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> bt.DBNClassifier((64,), random_state=0).fit(X / 16, y).score(X / 16, y) > 0.95
    True
    """

    architecture = "dbn"


@dataclass(repr=False, eq=False)
class DBMClassifier(JointParameters, Classifier):
    """As ``DBNClassifier``, on a ``DBM``: the gradient runs through two sweeps of mean field.

    Parameters
    ----------
    n_joint_iter, joint_learning_rate, joint_gibbs_steps : as in ``DBM``
        The other parameters and the attributes are those of ``DBNClassifier``.

    Examples
    --------
    >>> import boltztune as bt
    >>> model = bt.DBMClassifier((8, 4), random_state=0).fit([[0, 1], [1, 0]], ["a", "b"])
    >>> model.predict([[1, 0]]).tolist()
    ['b']
    """

    architecture = "dbm"
