"""A hidden layer of another type than bits, against sums over all joint states."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import comb, logsumexp, softmax

import boltztune as bt
from boltztune.inference.annealing import Annealer
from boltztune.inference.cells.filler import CellFiller
from boltztune.inference.partition import exact_log_z
from boltztune.inference.pseudo_likelihood import log_conditionals
from boltztune.inference.sampling import sample_means
from boltztune.machine.backends import NumpyBackend
from boltztune.machine.direct import CellModel
from boltztune.machine.network import Network, Parameters
from boltztune.machine.units import UNIT_TYPES, Units
from boltztune.models.parameters.planning import plan_stack
from boltztune.training.greedy import start_layer
from tests.machine.binomial import TRIES, Binomial
from tests.models import tiny

HIDDEN = np.array(list(itertools.product(range(TRIES + 1), repeat=2)), float)


@pytest.fixture(autouse=True)
def _registered(monkeypatch):
    monkeypatch.setitem(UNIT_TYPES, "binomial", Binomial)


def log_weights(layer, visible):
    weights, visible_bias, hidden_bias = layer
    joint = (visible @ weights + hidden_bias) @ HIDDEN.T + np.log(comb(TRIES, HIDDEN)).sum(1)
    return visible @ visible_bias + logsumexp(joint, axis=1)


def random_rbm(n_visible):
    rng = np.random.default_rng(0)
    shapes = (n_visible, 2), n_visible, 2
    layer = Parameters(*(rng.normal(0, 0.6, shape).astype(np.float32) for shape in shapes))
    hidden = [Units.named("binomial", 2)]
    return Network(Units.bits(n_visible), [layer], np.zeros(n_visible), hidden=hidden)


@pytest.mark.parametrize("n_visible", [3, 6])  # the visible layer is enumerated, or the hidden one
def test_its_scores_match_enumeration(n_visible):
    rbm, visible = random_rbm(n_visible), tiny.bit_rows(n_visible).astype(float)
    expected = log_weights(rbm.layers[0], visible)
    np.testing.assert_allclose(-rbm.free_energy([visible]), expected, atol=1e-5)
    assert exact_log_z(rbm) == pytest.approx(logsumexp(expected), abs=1e-5)
    ais = Annealer(rbm, None, NumpyBackend(0)).run(200, 200)
    assert ais.log_z == pytest.approx(logsumexp(expected), abs=4 * ais.stderr)
    flipped = [log_weights(rbm.layers[0], abs(visible - flip)) for flip in np.eye(n_visible)]
    conditionals = expected - np.logaddexp(expected, flipped)
    np.testing.assert_allclose(log_conditionals(rbm, visible), conditionals.T, atol=1e-4)


def test_its_samples_match_enumeration():
    rbm, visible, count, backend = random_rbm(3), tiny.bit_rows(3), 20_000, NumpyBackend(0)
    p = softmax(log_weights(rbm.layers[0], visible))
    by_blocks = backend.bernoulli(sample_means(rbm, count, 200, backend, None))
    by_cells = CellFiller([CellModel(rbm)]).redraw(
        np.full((count, 3), -1), np.ones((count, 3), bool), 20, 0
    )
    for samples in by_blocks, by_cells:
        shares = (samples[:, None] == visible).all(2).mean(0)
        assert (abs(shares - p) < 4.5 * np.sqrt(p / count)).all()


@pytest.mark.parametrize("algorithm", ["cd", "pcd", "ptt", "pl"])
def test_every_algorithm_learns_its_distribution(algorithm):
    visible = tiny.bit_rows(4)
    truth = softmax(log_weights(random_rbm(4).layers[0], visible))
    X = visible[np.random.default_rng(0).choice(16, 4000, p=truth)]
    model = bt.RBM(2, algorithm=algorithm, batch_size=100, gibbs_steps=3, n_iter=30, random_state=0)
    rows = model.set_params(learning_rate_schedule="linear", l2_penalty=0).prepare(X)
    (plan,) = plan_stack(model, rows).layers
    trainer, rng = start_layer(replace(plan, rule=replace(plan.rule, hidden="binomial")), rows)
    for epoch in plan.epochs:
        trainer.train(rows, rng.permutation(len(X)), *epoch)
    learnt = softmax(log_weights(trainer.parameters(), visible))
    assert (abs(learnt - truth) < 4.5 * np.sqrt(truth / len(X)) + 1 / len(X)).all()
