"""The fine-tuning stage: backpropagation through a pretrained stack, to classes or to its input."""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from boltztune._seeds import derive_seed
from boltztune.engines.families import family_for, may_use_kernels
from boltztune.engines.learners import Learner
from boltztune.inference.reconstruction import SquaredError, squared_error
from boltztune.machine.autoencoder import fill_gaps
from boltztune.machine.belief import AnyNetwork
from boltztune.machine.feedforward import FeedForward
from boltztune.machine.rows import Rows
from boltztune.machine.units import Units
from boltztune.training.input_noise import Swapper, swap_cells
from boltztune.training.plans import Epoch, FineTuningPlan
from boltztune.training.run import Learnt, Record, Stage
from boltztune.training.unrolling import CALIBRATION_ROWS, as_autoencoder, as_classifier

FINE_TUNING = -1  # its layer number in the history
MIN_STEPS_PER_EPOCH = 20  # small data is passed over repeatedly, so that an epoch means progress
WATCHED_ROWS = 1000
WARM_UP_STEPS = 100  # at most: Adam's first steps move every weight at once, which harms a decoder


def passes_per_epoch(n_rows: int, batch_size: int) -> int:
    return math.ceil(MIN_STEPS_PER_EPOCH / math.ceil(n_rows / batch_size))


class Examples(NamedTuple):
    """Calibrated rows, and for a classifier their class numbers; −1 is a class that is new."""

    rows: Rows
    classes: np.ndarray | None = None

    def take(self, index: np.ndarray) -> "Examples":
        return Examples(
            self.rows.take(index), None if self.classes is None else self.classes[index]
        )


class _Prepared:
    """Examples whose gaps are filled and whose values are encoded once, not in every epoch."""

    def __init__(self, examples: Examples, stack: AnyNetwork) -> None:
        self.rows, self.classes = rows, _ = examples
        self.inputs, self.known = rows, None
        if rows.has_gaps or (rows.units.recodes and not sparse.issparse(rows.values)):
            states = rows.map(lambda states: fill_gaps(stack, states), np.float32, stack.widest)
            self.inputs = Rows.of_states(states)
        if rows.has_gaps and self.classes is None:
            self.known = rows.map(lambda states: ~np.isnan(states), np.bool_, 0)


class FineTuningStage(Stage[FeedForward]):
    """With ``n_classes`` it trains a classifier, and without an autoencoder."""

    layer, name, cure_for_divergence = FINE_TUNING, "fine-tuning", "finetune_learning_rate"

    def __init__(
        self,
        plan: FineTuningPlan,
        pretrained: Learnt,
        train: Examples,
        valid: Examples | None,
        n_classes: int | None,
        records_error: bool,
    ) -> None:
        super().__init__(plan.epochs, plan.patience)
        self._plan, self._pretrained, self._rng = plan, pretrained, np.random.default_rng(plan.seed)
        stack = self._stack = pretrained.network
        self._training = _Prepared(train, stack)
        self._valid = None if valid is None else _Prepared(valid, stack)
        self._watched, self._n_steps = None, 0
        if records_error:
            self._watched = _Prepared(train.take(train.rows.evenly_spaced(WATCHED_ROWS)), stack)
        if n_classes is None:
            start, self._output = as_autoencoder(stack, train.rows), stack.units
        else:
            start = as_classifier(stack, n_classes, self._rng)
            self._output = Units.named("categorical:class", n_classes)
        options = plan.dropout, derive_seed(plan.seed, "dropout"), plan.weight_decay
        self._learner: Any
        if family_for("fine-tuning", plan, self._output) and may_use_kernels(plan.engine):
            from boltztune.engines.fused.backprop.network import FusedLearner

            batch_size = min(plan.batch_size, train.rows.epoch_length)
            self._learner = FusedLearner(start, self._output, batch_size, *options)
        else:
            self._learner = Learner(start, self._output, *options)

    def learnt(self) -> Learnt:
        return self._pretrained._replace(fine_tuned=self.state())

    def _train(self, epoch: Epoch) -> None:
        batches, n_rising = self._batches(), 1.0
        if self._training.classes is None:
            n_rising = min(WARM_UP_STEPS, len(batches) * len(self._plan.epochs) / 10)
        for index in batches:
            self._n_steps += 1
            self._step(index, epoch.learning_rate * min(self._n_steps / n_rising, 1))

    def _batches(self) -> list[np.ndarray]:
        batches: list[np.ndarray] = []
        for _ in range(passes_per_epoch(self._training.rows.epoch_length, self._plan.batch_size)):
            order = self._training.rows.epoch_order(self._rng, shuffle=True)
            batches += np.array_split(order, -(-len(order) // self._plan.batch_size))
        return batches

    def _step(self, index: np.ndarray, rate: float) -> None:
        data, plan = self._training, self._plan
        states = data.inputs.states(index)
        known = None if data.known is None else data.known[index].astype(np.float32)
        if plan.input_noise:
            chosen = self._swapper.choose(len(index))
            states = swap_cells(states, chosen)
            known = None if known is None else swap_cells(known, chosen)
        targets = states if data.classes is None else self._one_hot(data.classes[index])
        self._learner.learn(states, targets, known, rate)
        if plan.adversarial_noise:
            length = plan.adversarial_noise * states.shape[1] ** 0.5
            adversarial = self._learner.adversarial(len(index), self._limits, length)
            self._learner.learn(adversarial, targets, known, rate)

    @cached_property
    def _swapper(self) -> Swapper:
        inputs = self._training.inputs
        states = inputs.states(inputs.evenly_spaced(CALIBRATION_ROWS))
        return Swapper(states, self._stack.units, self._plan.input_noise, self._rng)

    @cached_property
    def _limits(self) -> np.ndarray:
        is_real = self._stack.units.join("units", lambda x: np.array(x.type.support is None))
        return np.where(is_real, [[-np.inf], [np.inf]], [[0], [1]])

    def _one_hot(self, classes: np.ndarray) -> np.ndarray:
        return classes[:, None] == np.arange(self._output.n_units)

    def _has_diverged(self) -> bool:
        return self._learner.has_diverged()

    def _copy_state(self) -> FeedForward:
        return self._learner.network()

    def _measure(self, record: Record) -> float | None:
        if self._watched is not None:
            record["train_error"], _ = self._errors(self._watched)
        if self._valid is None:
            return None
        record["validation_error"], loss = self._errors(self._valid)
        return loss

    def _errors(self, data: _Prepared) -> tuple[float, float]:
        """Return the error that the history shows, and the one that steers early stopping."""
        if data.classes is None:
            return self._squared_errors(data)
        # The Brier score is smooth, but not ruled by a few rows.
        chances = data.inputs.map(self._learner.means, np.float32, self._stack.widest)
        brier_score = np.square(chances - self._one_hot(data.classes)).sum(1).mean()
        return float(np.mean(chances.argmax(1) != data.classes)), float(brier_score)

    def _squared_errors(self, data: _Prepared) -> SquaredError:
        inputs = map(data.inputs.states, data.rows.pieces())  # the pieces that are asked for
        return squared_error(data.rows, lambda _: self._learner.means(next(inputs)))
