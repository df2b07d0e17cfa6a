"""Classifiers: a pretrained stack with a softmax layer, fine-tuned by backpropagation."""

import copy
import warnings
from dataclasses import KW_ONLY, dataclass, fields
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from boltztune._errors import InputError
from boltztune._limits import check_limit
from boltztune._seeds import as_seed, derive_seed
from boltztune.engines.rows import Rows
from boltztune.models.backprop import Adam, FeedForward, unroll
from boltztune.models.base import Estimator, OnEpoch
from boltztune.models.cache import LayerCache
from boltztune.models.settings import check_values, epoch_rates, is_sequence
from boltztune.models.stacks import DBM, DBN, JointStage, Stack
from boltztune.models.training import Patience, Record, spread_index

if TYPE_CHECKING:
    from boltztune.tables import TableEncoder

FINE_TUNING = -1  # its layer number in history_
MIN_ROWS_TO_HOLD_OUT = 200  # below this, the few held-out rows would stop training by chance
MIN_STEPS_PER_EPOCH = 20  # small data is passed over repeatedly, so that an epoch means progress
WATCHED_ROWS = 1000
OUTPUT_SCALE = 2.0

Labelled = tuple[Rows, np.ndarray]  # standardised rows without gaps, and their class numbers


@dataclass(repr=False, eq=False)
class Classifier(ClassifierMixin, Estimator):
    n_components: Any = (100, 100)
    _: KW_ONLY
    n_finetune_iter: int = 50
    finetune_learning_rate: float = 0.01
    finetune_batch_size: int = 64
    dropout: float = 0.1
    early_stopping: bool = True
    n_iter_no_change: int = 15
    unlabelled: Any = None

    _fitted_attribute = "coefs_"
    _stack_class: ClassVar[type[Stack]]

    def fit(
        self,
        X: Any,
        y: Any,
        *,
        X_valid: Any = None,
        y_valid: Any = None,
        on_epoch: OnEpoch | None = None,
        cache: LayerCache | None = None,
    ) -> Self:
        """Pretrain on all rows, then fine-tune on those with a label.

        ``X_valid`` and ``y_valid`` steer early stopping; without them, ``validation_fraction`` of
        the labelled rows do, if there are at least 200. The rest is as in ``DBN.fit``.
        """
        if (X_valid is None) != (y_valid is None):
            raise InputError("X_valid and y_valid go together. Pass both, or neither.")
        model = copy.copy(self)
        model.__dict__.pop("stack_", None)  # it is still the old model's, should this fit fail
        rows = model._training_rows(X)
        self._check_parameters(rows)
        labelled, labels = self._labels(y, len(rows))
        model.classes_, targets = np.unique(labels, return_inverse=True)
        if len(model.classes_) < 2:
            raise InputError("y holds only one class. A classifier needs at least two.")
        check_limit("categories", len(model.classes_), "y")
        model.stack_ = self._unfitted_stack().fit(rows, on_epoch=on_epoch, cache=cache)
        model._use_encoder(model.encoder_)

        first_state = self.random_state[0] if is_sequence(self.random_state) else self.random_state
        seed = derive_seed(as_seed(first_state), "fine-tuning")
        source = rows.for_training
        train = model._filled(source if len(labelled) == len(rows) else source.take(labelled))
        valid: Labelled | None = None
        if X_valid is not None:
            valid = model._validation_rows(model.prepare(X_valid), y_valid)
        elif self.early_stopping and len(train) >= MIN_ROWS_TO_HOLD_OUT:
            kept, held = self._hold_out(len(train), derive_seed(seed, "hold out"))
            valid = train.take(held), targets[held]
            train, targets = train.take(kept), targets[kept]
        model._fine_tune((train, targets), valid, np.random.default_rng(seed), on_epoch)
        self.__dict__ = model.__dict__
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each class's probability, in the order of ``classes_``."""
        rows = self._standardised(X)
        probabilities = _probabilities(self._feed_forward(), self._filled(rows)).astype(np.float64)
        return probabilities / probabilities.sum(1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's most probable label."""
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of the labelled rows that are predicted right."""
        from boltztune.tables.labels import respelled

        predicted = self.predict(X)
        labelled, labels = self._labels(y, len(predicted))
        weights = None if sample_weight is None else np.asarray(sample_weight)[labelled]
        is_right = predicted[labelled] == respelled(labels, self.classes_)
        return float(np.average(is_right, weights=weights))

    def _use_encoder(self, encoder: "TableEncoder | None") -> None:
        super()._use_encoder(encoder)
        if hasattr(self, "stack_"):
            self.stack_._use_encoder(encoder)

    def _check_parameters(self, rows: Rows) -> None:
        names = "n_finetune_iter", "finetune_learning_rate", "finetune_batch_size", "dropout"
        check_values(**{name: getattr(self, name) for name in (*names, "early_stopping")})
        check_limit("epochs", self.n_finetune_iter, "n_finetune_iter")
        self._unfitted_stack()._check_parameters(rows)

    def _unfitted_stack(self) -> Stack:
        names = {field.name for field in fields(self._stack_class)} & set(vars(self))
        stack = self._stack_class(**{name: getattr(self, name) for name in names})
        stack.early_stopping = False
        return stack

    def _labels(self, y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the numbers of the rows that have a label, and those labels."""
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        # Without this, NumPy would turn a NaN among strings into the class "nan".
        mixed = isinstance(y, list | tuple) and pd.isna(np.array(y, dtype=object)).any()
        y = column_or_1d(np.array(y, dtype=object) if mixed else np.asarray(y), warn=True)
        if len(y) != n_rows:
            raise InputError(
                f"y has {len(y)} labels for {n_rows} rows. Give each row one, or None."
            )
        labelled = np.flatnonzero(~pd.isna(y))
        if self.unlabelled is not None:
            labelled = labelled[y[labelled] != self.unlabelled]
        if len(labelled) == 0:
            raise InputError("No row has a label: y holds only None or NaN. Label some rows.")
        labels = y[labelled]
        if labels.dtype == object:
            kinds = {isinstance(label, str) for label in labels}
            if len(kinds) > 1:
                raise InputError("y mixes text and other labels. Convert them all to text.")
            labels = labels if kinds == {True} else np.array(labels.tolist())
        if labels.dtype.kind == "f":
            with warnings.catch_warnings(action="ignore"):
                try:
                    check_classification_targets(labels)
                except ValueError as error:
                    raise InputError(f"{error} Round y, or convert it to text.") from error
            if np.isnan(y.astype(float)).any():  # it was only NaN that made them floats
                labels = labels.astype(np.int64)
        return labelled, labels

    def _validation_rows(self, rows: Rows, y: Any) -> Labelled:
        self._check_columns(rows, "X_valid's model")
        labelled, labels = self._labels(y, len(rows))
        rows = self._filled(rows.take(labelled).standardised(self._scaling))
        return rows, pd.Index(self.classes_).get_indexer(labels)  # −1 for an unseen class

    def _filled(self, rows: Rows) -> Rows:
        """Fill gaps by the pretrained stack's mean field."""
        if not rows.has_gaps:
            return rows
        network = self.stack_._network()
        filled = self.stack_._map(rows, lambda block: network.infer(block)[0], rows.dtype)
        return Rows(filled, rows.units, dtype=rows.dtype)

    def _feed_forward(self) -> FeedForward:
        updates = unroll(len(self.coefs_) - 1, mean_field=self._stack_class is DBM)
        return FeedForward(self.coefs_, self.intercepts_, updates)

    def _fine_tune(
        self,
        train: Labelled,
        valid: Labelled | None,
        rng: np.random.Generator,
        on_epoch: OnEpoch | None,
    ) -> None:
        (rows, targets), layers = train, self.stack_._parameters()
        # From zeros, all top units would learn the easiest split first, and saturate on it.
        n_top, n_classes = len(layers[-1].hidden_bias), len(self.classes_)
        output = rng.normal(0, OUTPUT_SCALE / n_top**0.5, (n_top, n_classes)).astype(np.float32)
        self.coefs_ = [*(layer.weights.copy() for layer in layers), output]
        self.intercepts_ = [
            *(layer.hidden_bias.copy() for layer in layers),
            np.zeros_like(output[0]),
        ]
        self._history = list(self.stack_._history)
        network, adam = self._feed_forward(), Adam([*self.coefs_, *self.intercepts_])
        watched = spread_index(len(rows), WATCHED_ROWS)
        patience = Patience(self.n_iter_no_change) if self.early_stopping and valid else None
        rates = epoch_rates("linear", self.finetune_learning_rate, self.n_finetune_iter)
        for epoch, rate in enumerate(rates, 1):
            for index in self._batches(len(rows), rng):
                masks = [
                    self._mask(len(index), len(x.hidden_bias), rng) for x in layers if self.dropout
                ]
                adam.step(network.gradients(rows.dense(index), targets[index], masks), rate)
            if not all(np.isfinite(array).all() for array in adam.arrays):
                raise InputError(
                    f"Training diverged in epoch {epoch} of fine-tuning. "
                    "Lower finetune_learning_rate."
                )
            record: Record = {"layer": FINE_TUNING, "epoch": epoch, "learning_rate": rate}
            record["train_error"] = _errors(network, rows.take(watched), targets[watched])[0]
            if valid is not None:
                record["validation_error"], loss = _errors(network, *valid)
            self._history.append(record)
            self._report(record, on_epoch, partial(copy.deepcopy, self))
            if patience and patience.is_spent(loss, partial(copy.deepcopy, network)):
                break
        if patience:
            self.coefs_, self.intercepts_ = patience.best.weights, patience.best.biases

    def _batches(self, n_rows: int, rng: np.random.Generator) -> list[np.ndarray]:
        batches: list[np.ndarray] = []
        while len(batches) < MIN_STEPS_PER_EPOCH:
            batches += np.array_split(
                rng.permutation(n_rows), -(-n_rows // self.finetune_batch_size)
            )
        return batches

    def _mask(self, n_rows: int, n_units: int, rng: np.random.Generator) -> np.ndarray:
        kept = rng.random((n_rows, n_units), dtype=np.float32) >= self.dropout
        return kept / np.float32(1 - self.dropout)


def _probabilities(network: FeedForward, rows: Rows) -> np.ndarray:
    widest = max(max(weights.shape) for weights in network.weights)
    return np.concatenate([network.probabilities(block) for block in rows.blocks(widest)])


def _errors(network: FeedForward, rows: Rows, targets: np.ndarray) -> tuple[float, float]:
    """Return the error rate and the Brier score, which is smooth but not ruled by a few rows."""
    probabilities = _probabilities(network, rows)
    truth = targets[:, None] == np.arange(probabilities.shape[1])
    error_rate = np.mean(probabilities.argmax(1) != targets)
    return float(error_rate), float(np.square(probabilities - truth).sum(1).mean())


class DBNClassifier(Classifier):
    """A ``DBN``, whose parameters it takes, with a softmax layer and supervised fine-tuning.

    >>> DBNClassifier(n_components=(200, 100)).fit(X, y).predict(X)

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
    """

    _stack_class = DBN


@dataclass(repr=False, eq=False)
class DBMClassifier(JointStage, Classifier):
    """As ``DBNClassifier``, on a ``DBM``: the gradient runs through two sweeps of mean field.

    It also takes ``DBM``'s ``n_joint_iter``, ``joint_learning_rate`` and ``joint_gibbs_steps``.
    """

    _stack_class = DBM
