"""Classifiers: a pretrained stack with a softmax layer, fine-tuned by backpropagation."""

from collections.abc import Callable, Hashable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special
from sklearn.base import ClassifierMixin

from boltztune._errors import InputError
from boltztune._limits import check_limit
from boltztune._types import Labels, TableLike
from boltztune.machine.autoencoder import fill_gaps
from boltztune.machine.belief import AnyNetwork
from boltztune.machine.feedforward import FeedForward
from boltztune.machine.rows import Rows
from boltztune.models.arguments.arrays import as_weights
from boltztune.models.arguments.calls import read, read_for_training, read_for_validation
from boltztune.models.arguments.labels import known_labels
from boltztune.models.arguments.partitions import by_partition
from boltztune.models.fine_tuned import FineTuned
from boltztune.models.fitted import Fitted
from boltztune.models.parameters.settings import number
from boltztune.models.stacks import DBM, DBN, JointParameters
from boltztune.tables.labels import respelled
from boltztune.training.cache import LayerCache
from boltztune.training.fine_tuning import Examples
from boltztune.training.run import OnEpoch, Run
from boltztune.training.unrolling import feed_forward


class ByProbabilities(ClassifierMixin):
    """What follows from ``predict_proba``, where some rows may have no label."""

    classes_: np.ndarray
    predict_proba: Callable[..., np.ndarray]

    @by_partition
    def predict(self, X: TableLike) -> np.ndarray:
        """Return each row's most probable label.

        Returns
        -------
        labels : ndarray of shape (n_rows,)
        """
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def score(self, X: TableLike, y: Labels, sample_weight: ArrayLike | None = None) -> float:
        """Return the share of the labelled rows that are predicted right.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_rows, n_columns)
        y : array of shape (n_rows,)
            As in ``fit``.
        sample_weight : array of shape (n_rows,), optional
            How much each row counts.
        """
        predicted = self.predict(X)
        labelled, labels = known_labels(self, y, len(predicted))
        weights = None if sample_weight is None else as_weights(sample_weight, len(predicted))
        is_right = predicted[labelled] == respelled(labels, self.classes_)
        return float(np.average(is_right, weights=None if weights is None else weights[labelled]))

    def _classes_of(self, y: Labels, n_rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the rows that have a label, the classes, and those rows' places among them."""
        labelled, labels = known_labels(self, y, n_rows)
        classes, targets = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise InputError("y holds only one class. A classifier needs at least two.")
        check_limit("categories", len(classes), "y")
        return labelled, classes, targets


@dataclass(repr=False, eq=False)
class Classifier(ByProbabilities, FineTuned):
    """The parameters are described in ``DBNClassifier``."""

    _: KW_ONLY
    adversarial_noise: float = number(0.0)
    unlabelled: Hashable = None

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
            None, NaN and the value of ``unlabelled`` mark a row without a label.
        X_valid, y_valid : like ``X`` and ``y``, optional
            They steer early stopping. Without them, ``validation_fraction`` of the labelled rows
            do, if there are at least 200.
        on_epoch, cache
            As in ``DBN.fit``. During pretraining, a snapshot is the stack alone.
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
            Whether ``history_`` gets the training error.

        Returns
        -------
        run : object
            As in ``DBN.start``. During pretraining, a snapshot is the stack alone.
        """
        if (X_valid is None) != (y_valid is None):
            raise InputError("X_valid and y_valid go together. Pass both, or neither.")
        rows, encoder = read_for_training(self, X)
        classes, train = self._with_classes(rows, y)
        valid = None
        if X_valid is not None:
            valid = self._among(classes, read_for_validation(self, X_valid, rows, encoder), y_valid)
        return self._run(rows, encoder, train, valid, classes, cache, records_error)

    @by_partition
    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Return each class's probability.

        Returns
        -------
        probabilities : ndarray of shape (n_rows, n_classes)
            In the order of ``classes_``.
        """
        fitted = self.fitted_
        stack, rows = fitted.network, read(self, fitted, X).rows
        network = self._wired(stack)

        def probabilities(states: np.ndarray) -> np.ndarray:
            return special.softmax(network.total_input(fill_gaps(stack, states)), axis=1)

        chances = rows.map(probabilities, np.float64, stack.widest)
        return chances / chances.sum(1, keepdims=True)

    def _with_classes(self, rows: Rows, y: Labels) -> tuple[np.ndarray, Examples]:
        labelled, classes, targets = self._classes_of(y, len(rows))
        return classes, Examples(
            rows.take(labelled) if len(labelled) < len(rows) else rows, targets
        )

    def _among(self, classes: np.ndarray, rows: Rows, y: Any) -> Examples:
        labelled, labels = known_labels(self, y, len(rows))
        targets = pd.Index(classes).get_indexer(respelled(labels, classes))
        return Examples(rows.take(labelled), targets)

    def _show_weights(self, fitted: Fitted) -> None:
        if fitted.classes is None:
            raise ValueError("a classifier needs classes")
        super()._show_weights(fitted)
        self.classes_ = fitted.classes

    def _with_present_weights(self, fitted: Fitted) -> Fitted:
        return replace(super()._with_present_weights(fitted), classes=self.classes_)

    def _wired(self, stack: AnyNetwork) -> FeedForward:
        return feed_forward(stack, self.coefs_, self.intercepts_)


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
        Rows in each step, at most.
    finetune_weight_decay : float, default=0.0
        Each step shrinks the weights by this share of the rate. Long trainings want about 0.02.
    dropout : float in [0, 1), default=0.1
        Share of the hidden units that are left out of each step.
    input_noise : float in [0, 1), default=0.0
        Share of each row's columns that are swapped for another row's, related ones together.
    adversarial_noise : float, default=0.0
        Follow each step by one on the same rows, moved in the direction that raises their loss
        most, by this root mean square per unit. Images do well at about 0.06. It triples the time.
    early_stopping : bool, default=True
        Keep the fine-tuning epoch with the best Brier score on validation rows.
    n_iter_no_change : int, default=15
        Epochs without a better score, after which early stopping ends the fine-tuning.
    unlabelled : object, default=None
        One more label that means "no label", such as −1.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    stack_ : DBN
        As it was before fine-tuning.
    coefs_, intercepts_ : list of ndarray
        The fine-tuned weights (inputs × outputs) and biases.
    history_, encoder_, n_features_in_
        As in ``RBM``. Fine-tuning has layer −1, and its errors are misclassified shares.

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
        The other parameters and the attributes are those of ``DBNClassifier``, with a ``DBM`` as
        ``stack_``.

    Examples
    --------
    >>> import boltztune as bt
    >>> model = bt.DBMClassifier((8, 4), random_state=0).fit([[0, 1], [1, 0]], ["a", "b"])
    >>> model.predict([[1, 0]]).tolist()
    ['b']
    """

    architecture = "dbm"
