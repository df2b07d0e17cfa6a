"""The epochs of one layer: its start, history, early stopping and divergence."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from boltztune._errors import InputError
from boltztune.engines import start_trainer
from boltztune.engines.records import Parameters, Settings, Trainer
from boltztune.engines.rows import Rows
from boltztune.engines.units import Units
from boltztune.models.networks import Undirected, hidden_means, visible_logits
from boltztune.models.pseudo_likelihood import log_conditionals
from boltztune.models.settings import Epoch, LayerPlan

Record = dict[str, Any]  # one row of history_
EpochHook = Callable[[Record, Callable[[], Parameters]], None]

WATCHED_SHARE, MAX_WATCHED, MAX_MONITORED = 32, 256, 500
PSEUDO_LIKELIHOOD_ROWS = 32  # every bit of a row is scored, which costs as much as 20 steps on it


class TrainedLayer(NamedTuple):
    parameters: Parameters
    history: list[Record]


@dataclass
class Patience:
    """Keeps the best state seen, and tells when it has stood for ``limit`` epochs."""

    limit: int
    best: Any = None
    best_loss: float = math.inf
    waited: int = 0

    def is_spent(self, loss: float, state: Callable[[], Any]) -> bool:
        self.waited += 1
        if loss < self.best_loss:
            self.best, self.best_loss, self.waited = state(), loss, 0
        return self.waited >= self.limit


def base_bias(units: Units, mean: np.ndarray, n_rows: int) -> np.ndarray:
    """Return the independent-columns model's bias. Few rows cannot prove a value impossible."""
    return units.independent_bias(mean, margin=max(1e-3, 1 / (n_rows + 2)))


def spread_index(n_rows: int, count: int) -> np.ndarray:
    """Return up to ``count`` evenly spaced row numbers, since rows are often sorted by class."""
    count = min(count, n_rows)
    return np.arange(count) * n_rows // count


def initial_parameters(plan: LayerPlan, rows: Rows, rng: np.random.Generator) -> Parameters:
    weights = rng.standard_normal((rows.shape[1], plan.n_hidden), dtype=np.float32)
    weights *= plan.init_scale
    visible_bias = np.zeros(rows.shape[1], np.float32)
    if plan.init_bias == "log-odds":
        visible_bias = base_bias(rows.units, rows.mean, len(rows))
    return Parameters(weights, visible_bias, np.zeros(plan.n_hidden, np.float32))


def train_layer(plan: LayerPlan, rows: Rows, valid: Rows | None, hook: EpochHook) -> TrainedLayer:
    """Train one RBM on standardised rows. ``hook`` hears of each epoch and may raise."""
    rng = np.random.default_rng(plan.seed)
    start = initial_parameters(plan, rows, rng)
    trainer = start_trainer(
        rows, start, plan.rule, engine=plan.engine, device=plan.device, seed=plan.seed
    )
    n_watched = min(max(len(rows) // WATCHED_SHARE, 8), MAX_WATCHED)
    watched = spread_index(len(rows), MAX_MONITORED if plan.monitor else n_watched)
    patience = Patience(plan.patience) if plan.patience else None
    history = []
    for number, epoch in enumerate(plan.epochs, 1):
        record = run_epoch(trainer, plan, rows, epoch, number, rng)
        if plan.records_error:
            record["train_error"] = trainer.error(rows, watched)
        if plan.monitor:
            record["pseudo_likelihood"] = _pseudo_likelihood(trainer, plan, rows)
        if valid is not None:
            record["validation_error"] = _layer_error(trainer.parameters(), plan.rule, valid)
        history.append(record)
        hook(record, trainer.parameters)
        if patience and patience.is_spent(record["validation_error"], trainer.parameters):
            break
    if patience and patience.best is not None:
        return TrainedLayer(patience.best, history)
    return TrainedLayer(trainer.parameters(), history)


def run_epoch(
    trainer: Trainer,
    plan: LayerPlan,
    rows: Rows,
    epoch: Epoch,
    number: int,
    rng: np.random.Generator,
) -> Record:
    """Pass over the rows once, and return the start of the epoch's history record."""
    order = rng.permutation(len(rows)) if plan.shuffle else np.arange(len(rows))
    trainer.train(rows, order, *epoch)
    if not trainer.is_finite():
        raise InputError(
            f"Training diverged in epoch {number} of layer {plan.number}, at a learning rate of "
            f"{epoch.learning_rate:g}. Lower learning_rate, momentum or weight_decay."
        )
    return {"layer": plan.number, "epoch": number, "learning_rate": epoch.learning_rate}


def layer_output(parameters: Parameters, rule: Settings, rows: Rows) -> Rows:
    """Return the hidden probabilities that the next layer trains on."""
    output = np.empty((len(rows), len(parameters.hidden_bias)), np.float32)
    done = 0
    for block in rows.blocks(output.shape[1]):
        filled = _filled(parameters, rule, rows, block)
        output[done : done + len(block)] = hidden_means(parameters, filled, rule.up)
        done += len(block)
    return Rows(output, Units("bernoulli", output.shape[1]))


def _as_network(parameters: Parameters, factor: float, rows: Rows) -> Undirected:
    weights, visible_bias, hidden_bias = parameters
    scaled = Parameters(factor * weights, visible_bias, hidden_bias)
    return Undirected(rows.units, [scaled], base_bias(rows.units, rows.mean, len(rows)))


def _filled(parameters: Parameters, rule: Settings, rows: Rows, block: np.ndarray) -> np.ndarray:
    if not rows.has_gaps:
        return block
    if rule.up != rule.down:  # no energy fits unequal factors, so one pass must do
        block = np.where(missing := np.isnan(block), rows.mean.astype(block.dtype), block)
        return np.where(missing, _rebuilt(parameters, rule, rows, block), block)
    return _as_network(parameters, rule.up, rows).infer(block)[0]


def _rebuilt(parameters: Parameters, rule: Settings, rows: Rows, block: np.ndarray) -> np.ndarray:
    logits = visible_logits(parameters, hidden_means(parameters, block, rule.up), rule.down)
    return Undirected(rows.units, [parameters], parameters.visible_bias).visible_means(logits)


def _layer_error(parameters: Parameters, rule: Settings, rows: Rows) -> float:
    return mean_squared_error(
        rows,
        lambda block: _rebuilt(parameters, rule, rows, _filled(parameters, rule, rows, block)),
    )


def _pseudo_likelihood(trainer: Trainer, plan: LayerPlan, rows: Rows) -> float:
    network = _as_network(trainer.parameters(), plan.rule.up, rows)
    block = rows.dense(spread_index(len(rows), PSEUDO_LIKELIHOOD_ROWS))
    return float((log_conditionals(network, block) * ~np.isnan(block)).sum(1).mean())


def mean_squared_error(
    rows: Rows, rebuild: Callable[[np.ndarray], np.ndarray], deviation: np.ndarray | None = None
) -> float:
    """Return the mean over all known cells, each column's error scaled by ``deviation``."""
    total, count = 0.0, 0
    for block in rows.blocks():
        misses = rebuild(block)
        misses -= block
        if deviation is not None:
            misses = misses * deviation
        if rows.has_gaps:
            misses = misses[~np.isnan(block)]
        total += float(np.square(misses, out=misses).sum())
        count += misses.size
    return total / count if count else math.nan


def compile_kernels() -> None:
    """Compile or load the fused engine now, not in the middle of a timed or threaded job."""
    rows = Rows(np.zeros((1, 1), np.uint8), Units("bernoulli", 1))
    start = Parameters(np.zeros((1, 1)), np.zeros(1), np.zeros(1))
    rule = Settings("cd", 1, 1, 0.0, False, 0.0)
    trainer = start_trainer(rows, start, rule, engine="fused", device="cpu", seed=0)
    trainer.train(rows, np.arange(1), 0.0, 0.0)


def kernels_are_cached() -> bool:
    """Tell whether ``compile_kernels`` will return at once."""
    from boltztune.engines.fused.compiling import is_cached
    from boltztune.engines.fused.step import run_batches

    return is_cached(run_batches)
