"""The greedy stage: one RBM, trained on the output of those below it."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from boltztune._seeds import derive_seed
from boltztune.engines.rule import Trainer
from boltztune.engines.trainer import PlainTrainer
from boltztune.engines.tying import TiedParameters, WeightProjection
from boltztune.inference.equilibrium import TemperedState
from boltztune.inference.pseudo_likelihood import log_conditionals
from boltztune.inference.reconstruction import SquaredError, squared_error
from boltztune.machine.belief import AnyNetwork
from boltztune.machine.network import Network, Parameters
from boltztune.machine.rows import Rows, evenly_spaced
from boltztune.machine.units import Units
from boltztune.training.plans import Epoch, LayerPlan
from boltztune.training.ptt import renewals
from boltztune.training.ptt.gradient import Tempered
from boltztune.training.run import Learnt, Record, Stage
from boltztune.training.trainers import start_trainer

WATCHED_SHARE, MAX_WATCHED, MAX_MONITORED = 32, 256, 500
MOST_MEASURED = 100  # epochs of ptt, which may run thousands of short ones
PSEUDO_LIKELIHOOD_ROWS = 32  # every bit of a row is scored, which costs as much as 20 steps on it


class Data(NamedTuple):
    """Calibrated rows to train on, and those that are watched for early stopping."""

    train: Rows
    valid: Rows | None = None


class LayerState(NamedTuple):
    """What a layer carries from epoch to epoch, and ``partial_fit`` from call to call."""

    trainer: Trainer
    rng: np.random.Generator


def base_bias(units: Units, mean: np.ndarray, n_rows: int) -> np.ndarray:
    """Return the independent-columns model's bias. Few rows cannot prove a value impossible."""
    return units.independent_bias(mean, margin=max(1e-3, 1 / (n_rows + 2)))


def initial_parameters(plan: LayerPlan, rows: Rows, rng: np.random.Generator) -> Parameters:
    units, hidden_bias = rows.units, np.zeros(plan.n_hidden, np.float32)
    visible_bias = np.zeros(units.n_units, np.float32)
    if plan.init_bias == "log-odds":
        visible_bias = base_bias(units, rows.mean, rows.epoch_length)
    if plan.rule.algorithm == "pl":
        features = plan.init_scale * rng.standard_normal((units.basis.shape[1], plan.n_hidden))
        return TiedParameters(units, rows.mean).parameters(
            np.vstack([features, hidden_bias]), visible_bias
        )
    weights = rng.standard_normal((units.n_units, plan.n_hidden), dtype=np.float32)
    weights *= plan.init_scale * plan.rule.scale
    WeightProjection(units)(weights)
    return Parameters(weights, visible_bias, hidden_bias)


def start_layer(plan: LayerPlan, rows: Rows) -> LayerState:
    rng = np.random.default_rng(plan.seed)
    start = initial_parameters(plan, rows, rng)
    return LayerState(start_trainer(plan, rows, start, rows.mean, plan.seed), rng)


class LayerStage(Stage[Parameters]):
    """``connect`` puts the layer on top of those below. ``n_before`` epochs were run earlier.

    If it ``climbs``, a whole training by ptt ends with the model's log Z and samples.
    """

    cure_for_divergence = "learning_rate, momentum or weight_decay"

    def __init__(
        self,
        plan: LayerPlan,
        data: Data,
        carried: LayerState,
        connect: Callable[[Parameters], AnyNetwork],
        *,
        records_error: bool = True,
        n_before: int = 0,
        climbs: bool = False,
    ) -> None:
        super().__init__(plan.epochs, plan.patience, n_before)
        self.layer, self.name = plan.number, f"layer {plan.number}"
        self._plan, self._connect, self._records_error = plan, connect, records_error
        (self._rows, self._valid), (self._trainer, self._rng) = data, carried
        self._climbs = climbs
        self._equilibrium: TemperedState | None = None
        n_watched = min(max(len(data.train) // WATCHED_SHARE, 8), MAX_WATCHED)
        self._watched = data.train.evenly_spaced(MAX_MONITORED if plan.monitor else n_watched)

    def learnt(self) -> Learnt:
        return Learnt(self._connect(self.state()), None, self._equilibrium)

    def finish(self) -> None:
        super().finish()
        if self._climbs and self._plan.rule.algorithm == "ptt":
            rebalances = not self._rows.has_gaps  # gaps at their means would mislead it
            rbm, self._equilibrium = renewals.conclude(
                *self._for_tempering(), rebalances=rebalances
            )
            self._kept = self.state()._replace(hidden_bias=rbm.layers[0].hidden_bias)
        self._climbs = False  # a stage from the cache is finished again

    def output(self) -> Data:
        """Return the hidden probabilities that the next layer trains on."""
        valid = None if self._valid is None else self._hidden_means(self._valid)
        return Data(self._hidden_means(self._rows), valid)

    def _train(self, epoch: Epoch) -> None:
        order = self._rows.epoch_order(self._rng, shuffle=self._plan.shuffle)
        renewal = renewals.renewal_due(len(self.history), len(self._plan.epochs))
        if renewal and self._plan.rule.algorithm == "ptt":
            renewals.renew(renewal, *self._for_tempering())
        self._trainer.train(self._rows, order, *epoch)

    def _for_tempering(self) -> tuple[Tempered, Network, np.ndarray, int]:
        assert isinstance(self._trainer, PlainTrainer)
        rows, seed = self._rows, derive_seed(self._plan.seed, "tempering", len(self.history))
        rbm = self._with_energy(self.state(), rows)
        weighted = rows.epoch_order(np.random.default_rng(seed), shuffle=False)
        chosen = weighted[evenly_spaced(len(weighted), renewals.N_STARTS)]
        starts = rbm.infer(rows.states(chosen))[0]
        return self._trainer.gradient, rbm, starts, seed

    def _has_diverged(self) -> bool:
        return self._trainer.has_diverged()

    def _copy_state(self) -> Parameters:
        return self._trainer.parameters()

    def _measure(self, record: Record) -> float | None:
        rows, n_left = self._rows, len(self._plan.epochs) - len(self.history) - 1
        may_skip = self._plan.rule.algorithm == "ptt" and self._plan.patience is None
        if may_skip and n_left % -(-len(self._plan.epochs) // MOST_MEASURED):
            return None
        if self._records_error:
            record["train_error"] = self._quick_error()
        if self._plan.monitor:
            states = rows.states(rows.evenly_spaced(PSEUDO_LIKELIHOOD_ROWS))
            scores = log_conditionals(self._with_energy(self.state(), rows), states)
            scores -= rows.units.known_variables(states) * rows.units.log_scale
            record["pseudo_likelihood"] = float(scores.sum(1).mean())
        if self._valid is None:
            return None
        error = self._error(self._valid)
        record["validation_error"] = error.of_values
        return error.of_states  # so that no column rules by its unit of measure

    def _quick_error(self) -> float:
        """Return the watched rows' error with gaps at the means, by a kernel if there is one."""
        if hasattr(self._trainer, "error"):
            return self._trainer.error(self._rows, self._watched)
        rbm, mean = self._doubled(), self._rows.mean.astype(np.float32)
        return squared_error(
            self._rows.take(self._watched),
            lambda x: rbm.up_and_down(np.where(np.isnan(x), mean, x)),
        ).of_values

    def _error(self, rows: Rows) -> SquaredError:
        rbm = self._doubled()
        return squared_error(rows, lambda states: rbm.up_and_down(self._filled(rbm, rows, states)))

    def _hidden_means(self, rows: Rows) -> Rows:
        rbm = self._doubled()

        def upward(states: np.ndarray) -> np.ndarray:
            return rbm.conditional([self._filled(rbm, rows, states)], 1)

        hidden = Rows.of_states(rows.map(upward, np.float32, rbm.widest))
        return replace(hidden, units=rbm.hidden_units, weights=rows.weights)

    def _doubled(self) -> Network:
        return self._plan.rule.rbm(self._rows.units, self.state())

    def _with_energy(self, layer: Parameters, rows: Rows) -> Network:
        """Return the plain RBM whose hidden units hear what this layer's do."""
        scaled = layer._replace(weights=self._plan.rule.up * layer.weights)
        base = base_bias(rows.units, rows.mean, rows.epoch_length)
        return replace(self._plan.rule.rbm(rows.units, scaled), base=base, up=1, down=1)

    def _filled(self, rbm: Network, rows: Rows, states: np.ndarray) -> np.ndarray:
        if not rows.has_gaps:
            return states
        if rbm.up == rbm.down:
            return self._with_energy(rbm.layers[0], rows).infer(states)[0]
        gaps = np.isnan(states)  # no energy fits unequal factors, so one pass must do
        states = np.where(gaps, rows.mean.astype(states.dtype), states)
        return np.where(gaps, rbm.up_and_down(states), states)
