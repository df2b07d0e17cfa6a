"""Real hidden units, dropout and temperature: a step of each engine against a simulation."""

import numpy as np
import pytest
from scipy import special, stats

from boltztune.engines.fused.bits.trainer import BitTrainer
from boltztune.engines.gradients.contrastive import Contrastive
from boltztune.engines.rule import UpdateRule
from boltztune.engines.trainer import PlainTrainer
from boltztune.machine.backends import NumpyBackend
from boltztune.machine.network import Parameters
from boltztune.machine.rows import Rows
from boltztune.machine.units import Units

N_ROWS = 20_000
RNG = np.random.default_rng(0)
LAYER = Parameters(RNG.normal(0, 0.7, (5, 4)), RNG.normal(size=5), np.array([-14, -2, 0.0, 1.5]))
DATA = (RNG.random((N_ROWS, 5)) < [0.1, 0.3, 0.5, 0.7, 0.9]).astype(np.float32)


def simulated_terms(hidden, dropout, temperature, n_sweeps):
    """Return each row's term of the weights' gradient, written from the definitions."""
    rng, (weights, visible_bias, hidden_bias) = np.random.default_rng(1), LAYER
    kept = rng.random((N_ROWS, 4)) >= dropout

    def upward(visible):
        x = (visible @ weights + hidden_bias) / temperature
        if hidden == "relu":
            mean = x + np.exp(stats.norm.logpdf(x) - special.log_ndtr(x))
            return mean * kept, (x - special.ndtri(rng.random(x.shape) * special.ndtr(x))) * kept
        if hidden == "gaussian":
            return x * kept, rng.normal(x) * kept
        return special.expit(x) * kept, (rng.logistic(size=x.shape) < x) * kept

    first, states = upward(DATA)
    for _ in range(n_sweeps):
        visible = rng.logistic(size=DATA.shape) < states @ weights.T + visible_bias
        last, states = upward(visible)
    return DATA[:, :, None] * first[:, None] - visible[:, :, None] * last[:, None]


def trainer_of(engine, rule):
    if engine == "fused":
        return BitTrainer(LAYER, DATA.mean(0), rule, 2)
    return PlainTrainer(Contrastive(LAYER, DATA.mean(0), Units.bits(5), rule, NumpyBackend(2)))


@pytest.mark.parametrize("engine", ["fused", "plain"])
@pytest.mark.parametrize(("algorithm", "n_sweeps"), [("cd", 1), ("cd", 3), ("pcd", 2)])
@pytest.mark.parametrize("hidden", ["bernoulli", "relu", "gaussian"])
@pytest.mark.parametrize(("dropout", "temperature"), [(0, 1), (0.4, 1), (0.2, 2)])
def test_a_step_is_the_expected_one(engine, algorithm, n_sweeps, hidden, dropout, temperature):
    options = {"hidden": hidden, "dropout": dropout, "temperature": temperature}
    trainer = trainer_of(engine, UpdateRule(algorithm, n_sweeps, N_ROWS, **options))
    trainer.train(Rows(DATA, Units.bits(5)), np.arange(N_ROWS), 1.0, 0.0)
    terms = simulated_terms(hidden, dropout, temperature, n_sweeps)
    stderr = np.sqrt(2 * terms.var(0) / N_ROWS)
    misses = trainer.parameters().weights - LAYER.weights - terms.mean(0)
    assert (np.abs(misses) < 5 * stderr + 1e-4).all()


@pytest.mark.parametrize("engine", ["fused", "plain"])
def test_a_persistent_chain_is_drawn_and_judged_under_one_mask(engine):
    """One hidden unit that is always on, and turns one pixel on. Dropped, it has no say."""
    layer = Parameters(np.array([[40.0]]), np.array([-20.0]), np.array([20.0]))
    rows = Rows(np.zeros((N_ROWS, 1), np.float32), Units.bits(1))
    rule = UpdateRule("pcd", 1, N_ROWS, dropout=0.5)
    trainer = BitTrainer(layer, np.zeros(1), rule, 0)
    if engine == "plain":
        trainer = PlainTrainer(Contrastive(layer, np.zeros(1), rows.units, rule, NumpyBackend(0)))
    for rate in (0.0, 1.0):
        trainer.train(rows, np.arange(N_ROWS), rate, 0.0)
    # With masks that differ, pixel and unit would be on together a quarter of the time.
    assert trainer.parameters().weights[0, 0] - 40 == pytest.approx(-0.5, abs=2.5 / N_ROWS**0.5)
