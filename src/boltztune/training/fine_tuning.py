"""The fine-tuning stage: backpropagation through a pretrained stack with a softmax on top."""

import copy
from typing import NamedTuple

import numpy as np

from boltztune.machine.belief import AnyNetwork, BeliefNetwork
from boltztune.machine.rows import Rows
from boltztune.training.adam import Adam
from boltztune.training.backprop import FeedForward, unroll
from boltztune.training.plans import Epoch, FineTuningPlan
from boltztune.training.run import Learnt, Record, Stage

FINE_TUNING = -1  # its layer number in the history
MIN_STEPS_PER_EPOCH = 20  # small data is passed over repeatedly, so that an epoch means progress
WATCHED_ROWS = 1000
OUTPUT_SCALE = 2.0


class Labelled(NamedTuple):
    """Calibrated rows and their class numbers; −1 is a class that training did not have."""

    rows: Rows
    targets: np.ndarray

    def take(self, index: np.ndarray) -> "Labelled":
        return Labelled(self.rows.take(index), self.targets[index])


def feed_forward(
    stack: AnyNetwork, weights: list[np.ndarray], biases: list[np.ndarray]
) -> FeedForward:
    """Return the network that passes its input up as this stack does."""
    is_dbm = not isinstance(stack, BeliefNetwork)
    return FeedForward(weights, biases, unroll(len(stack.layers), mean_field=is_dbm))


def class_probabilities(stack: AnyNetwork, network: FeedForward, rows: Rows) -> np.ndarray:
    """Return rows × classes. The pretrained stack fills the gaps, by mean field."""

    def predict(states: np.ndarray) -> np.ndarray:
        return network.probabilities(stack.infer(states)[0] if rows.has_gaps else states)

    return rows.map(predict, rows.dtype, stack.widest)


class FineTuningStage(Stage[FeedForward]):
    layer, name, cure_for_divergence = FINE_TUNING, "fine-tuning", "finetune_learning_rate"

    def __init__(
        self,
        plan: FineTuningPlan,
        stack: AnyNetwork,
        n_classes: int,
        train: Labelled,
        valid: Labelled | None,
    ) -> None:
        super().__init__(plan.epochs, plan.patience)
        self._plan, self._stack, self._rng = plan, stack, np.random.default_rng(plan.seed)
        self._train_rows = self._without_gaps(train)
        self._valid = None if valid is None else self._without_gaps(valid)
        self._watched = self._train_rows.take(train.rows.spread(WATCHED_ROWS))

        # From zeros, all top units would learn the easiest split first, and saturate on it.
        n_top = len(stack.layers[-1].hidden_bias)
        output = self._rng.normal(0, OUTPUT_SCALE / n_top**0.5, (n_top, n_classes))
        weights = [*(layer.weights.copy() for layer in stack.layers), output.astype(np.float32)]
        biases = [*(x.hidden_bias.copy() for x in stack.layers), np.zeros(n_classes, np.float32)]
        self._network, self._adam = feed_forward(stack, weights, biases), Adam(weights + biases)

    def learnt(self) -> Learnt:
        return Learnt(self._stack, self.state())

    def _without_gaps(self, labelled: Labelled) -> Labelled:
        """Fill the gaps once, not in every epoch. The result holds states in place of values."""
        rows, stack = labelled.rows, self._stack
        if not rows.has_gaps:
            return labelled
        filled = rows.map(lambda states: stack.infer(states)[0], rows.dtype, stack.widest)
        return labelled._replace(rows=Rows.of_states(filled))

    def _train(self, epoch: Epoch) -> None:
        rows, targets = self._train_rows
        for index in self._batches():
            masks = self._dropout_masks(len(index))
            gradients = self._network.gradients(rows.states(index), targets[index], masks)
            self._adam.step(gradients, epoch.learning_rate)

    def _batches(self) -> list[np.ndarray]:
        n_rows = len(self._train_rows.rows)
        batches: list[np.ndarray] = []
        while len(batches) < MIN_STEPS_PER_EPOCH:
            order = self._rng.permutation(n_rows)
            batches += np.array_split(order, -(-n_rows // self._plan.batch_size))
        return batches

    def _dropout_masks(self, n_rows: int) -> list[np.ndarray]:
        share = self._plan.dropout
        if not share:
            return []
        shapes = [(n_rows, len(layer.hidden_bias)) for layer in self._stack.layers]
        kept = [self._rng.random(shape, dtype=np.float32) >= share for shape in shapes]
        return [mask / np.float32(1 - share) for mask in kept]

    def _has_diverged(self) -> bool:
        return not all(np.isfinite(array).all() for array in self._adam.arrays)

    def _copy_state(self) -> FeedForward:
        return copy.deepcopy(self._network)

    def _measure(self, record: Record) -> float | None:
        record["train_error"], _ = self._errors(self._watched)
        if self._valid is None:
            return None
        record["validation_error"], brier_score = self._errors(self._valid)
        return brier_score

    def _errors(self, labelled: Labelled) -> tuple[float, float]:
        """Return the error rate, and the Brier score: smooth, but not ruled by a few rows."""
        probabilities = class_probabilities(self._stack, self._network, labelled.rows)
        truth = labelled.targets[:, None] == np.arange(probabilities.shape[1])
        error_rate = np.mean(probabilities.argmax(1) != labelled.targets)
        return float(error_rate), float(np.square(probabilities - truth).sum(1).mean())
