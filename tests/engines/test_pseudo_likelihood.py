"""Pseudo-likelihood training and cell-by-cell sweeps, against sums over all states."""

import itertools

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

import boltztune as bt
from boltztune.engines.cells import CellSampler
from boltztune.engines.fused.cells.chains import FusedCellSampler
from boltztune.engines.fused.cells.trainer import CellTrainer
from boltztune.engines.gradients.pseudo_likelihood import STRONG, PseudoLikelihood, anchor_of
from boltztune.engines.rule import UpdateRule
from boltztune.engines.trainer import PlainTrainer
from boltztune.engines.tying import TiedParameters
from boltztune.machine.backends import NumpyBackend, open_backend
from boltztune.machine.network import Network
from tests.devices import TORCH_DEVICES

VISIBLE = ["binned", "bernoulli", *["categorical:c"] * 3, *["ordinal:o"] * 4, "binned"]


def mixed_rows(n_rows, n_values=40, seed=0):
    rng = np.random.default_rng(seed)
    level = rng.integers(0, n_values, n_rows)
    groups = [
        np.eye(size)[(level * size // n_values + rng.integers(0, 2, n_rows)) % size]
        for size in (3, 4)
    ]
    X = np.column_stack([level**2, level % 2, *groups, rng.integers(0, 3, n_rows)])
    return bt.RBM(visible=VISIBLE).prepare(X).calibrated


def random_start(rows, n_hidden, scale=0.3):
    rng, tying = np.random.default_rng(1), TiedParameters(rows.units, rows.mean)
    features = rng.normal(0, scale, (tying.basis.shape[1] + 1, n_hidden))
    return tying.parameters(features, rng.normal(0, 0.5, rows.units.n_units))


def log_weight(layer, states):
    weights, visible_bias, hidden_bias = (np.asarray(x, float) for x in layer)
    return states @ visible_bias + np.logaddexp(0, states @ weights + hidden_bias).sum(-1)


def mean_pseudo_likelihood(layer, units, states, gaps):
    total = 0.0
    for variable in units.variables:
        others = np.repeat(states[None].astype(float), len(variable.support), 0)
        others[..., variable.units] = variable.support[:, None]
        terms = log_weight(layer, states) - logsumexp(log_weight(layer, others), 0)
        total += terms[~gaps[:, variable.units[0]]].sum()
    return total / len(states)


def rule(**changes):
    return UpdateRule("pl", 1, 50, 0.9, True, 0.03, **changes)


@pytest.mark.parametrize("weight", [0, 0.4])
def test_the_gradient_is_that_of_the_objective(weight):
    rows = mixed_rows(60)
    chains = rows.states()[::7]
    units, states, start = rows.units, rows.states(), random_start(rows, 5)
    gaps = (np.random.default_rng(0).random((60, units.n_variables)) < 0.2)[
        :, units.variable_of_unit
    ]
    plain = PseudoLikelihood(
        start, rows.mean, units, rule(likelihood_weight=weight), NumpyBackend(0)
    )
    tying = TiedParameters(units, rows.mean)
    features, biases = tying.fit(start)

    def objective(features, biases):
        weights = tying.basis @ features[:-1]
        layer = weights, biases - weights.sum(1) / 2, tying.hidden_bias_row @ features
        contrast = log_weight(layer, states).mean() - log_weight(layer, chains).mean()
        return mean_pseudo_likelihood(layer, units, states, gaps) + weight * contrast

    for_features, for_biases, for_hidden = plain.of(states, gaps, chains)
    gradients, rng = [np.vstack([for_features, for_hidden]), for_biases], np.random.default_rng(2)
    for _ in range(5):
        moves = [rng.normal(size=x.shape) for x in gradients]
        ends = [objective(features + h * moves[0], biases + h * moves[1]) for h in (1e-5, -1e-5)]
        slope = sum(
            (gradient * move).sum() for gradient, move in zip(gradients, moves, strict=True)
        )
        assert slope == pytest.approx((ends[0] - ends[1]) / 2e-5, abs=1e-3)


@pytest.mark.parametrize("shape", [(4, 7), (7, 4)])
def test_the_anchor_gives_the_penaltys_gradient(shape):
    weights, move = np.random.default_rng(0).normal(0, 3, (2, *shape))
    sizes = [np.linalg.svd(weights + h * move)[1] for h in (1e-5, -1e-5)]
    above, below = (STRONG**2 / 2 * np.log1p((s / STRONG) ** 2).sum() for s in sizes)
    assert ((weights - anchor_of(weights)) * move).sum() == pytest.approx((above - below) / 2e-5)


@pytest.mark.parametrize(
    ("n_hidden", "n_rows", "weight"), [(3, 170, 0), (70, 9, 0), (130, 170, 0), (70, 170, 2.0)]
)
def test_the_kernels_take_the_steps_of_the_plain_trainer(n_hidden, n_rows, weight):
    rows = mixed_rows(n_rows)
    start, settings = (
        random_start(rows, n_hidden, 0.1),
        rule(l2_penalty=5.0, likelihood_weight=weight),
    )
    if weight:  # the engines' chains draw different numbers, so leave them no choice
        start.visible_bias[rows.units.first_units] += 25
    plain = PlainTrainer(PseudoLikelihood(start, rows.mean, rows.units, settings, NumpyBackend(0)))
    fused = CellTrainer(start, rows.mean, rows.units, settings, 0)
    for trainer, _ in itertools.product((plain, fused), range(3)):
        trainer.train(rows, np.arange(n_rows), 0.01, 1e-3)
    for first, one, other in zip(start, plain.parameters(), fused.parameters(), strict=True):
        # The kernels' reciprocals have 14 bits or more, and Adam magnifies the smallest slopes.
        assert np.linalg.norm(one - other) < 0.03 * np.linalg.norm(one - first)


@pytest.mark.parametrize("torch_device", TORCH_DEVICES)
def test_pytorch_takes_them_too(torch_device):
    rows = mixed_rows(60)
    start, results = random_start(rows, 4), []
    for device in ("cpu", torch_device):
        settings, backend = rule(likelihood_weight=1e-6), open_backend(device, 0)
        trainer = PlainTrainer(PseudoLikelihood(start, rows.mean, rows.units, settings, backend))
        trainer.train(rows, np.arange(60), 0.01, 0.0)
        results.append(trainer.parameters().weights)
    np.testing.assert_allclose(*results, atol=1e-3)


@pytest.mark.parametrize("kind", [CellSampler, FusedCellSampler])
def test_scores_are_the_conditionals_of_each_cell(kind):
    rows = mixed_rows(30)
    layer, states = random_start(rows, 6), rows.states()
    sampler = kind(Network(rows.units, [layer], layer.visible_bias))
    chances = sampler.chances(rows.state_numbers, states @ layer.weights + layer.hidden_bias)
    parts = np.split(chances, sampler.table.starts[1:-1], axis=1)
    for variable, own in zip(rows.units.variables, parts, strict=True):
        others = np.repeat(states[:, None], len(variable.support), 1)
        others[..., variable.units] = variable.support
        np.testing.assert_allclose(own, softmax(log_weight(layer, others), 1), atol=1e-4)


@pytest.mark.parametrize("kind", [CellSampler, FusedCellSampler])
def test_sweeps_draw_the_free_cells_given_the_held_ones(kind):
    rows, n_chains = mixed_rows(200, n_values=5), 4000
    units, layer = rows.units, random_start(rows, 6, scale=0.7)
    free = np.array([True, False, True, True, False])
    held = rows.state_numbers[0]
    ranges = [
        range(len(x.support)) if free[at] else [held[at]] for at, x in enumerate(units.variables)
    ]
    numbers = np.array(list(itertools.product(*ranges)))
    states = np.hstack([x.support[own] for x, own in zip(units.variables, numbers.T, strict=True)])
    chances = softmax(log_weight(layer, states))

    sampler = kind(Network(units, [layer], layer.visible_bias))
    start = np.tile(np.where(free, -1, held), (n_chains, 1))
    drawn, means, *_ = sampler.sweep(start, start < 0, 30, 5, seed=0)
    assert (drawn[:, ~free] == held[~free]).all()
    for at in np.flatnonzero(free):
        exact = np.bincount(numbers[:, at], chances)
        allowed = 4.5 * np.sqrt(exact * (1 - exact) / n_chains) + 1 / n_chains
        assert (
            abs(np.bincount(drawn[:, at], minlength=len(exact)) / n_chains - exact) < allowed
        ).all()
        assert (
            abs(means[:, slice(*sampler.table.starts[at : at + 2])].mean(0) - exact) < allowed
        ).all()


@pytest.mark.parametrize("engine", ["fused", "dense"])
def test_rows_with_gaps_teach_the_true_distribution(engine):
    rng, truth = np.random.default_rng(0), softmax(np.random.default_rng(5).normal(0, 1.2, 8))
    patterns = np.array(list(itertools.product([0.0, 1.0], repeat=3)))
    X = patterns[rng.choice(8, 6000, p=truth)]
    X[:, 1:][(rng.random((6000, 2)) < 0.6) & (X[:, :1] == 1)] = np.nan  # where the first bit is on
    settings = {
        "batch_size": 200,
        "n_iter": 6,
        "l2_penalty": 0.5,
        "init_scale": 1.0,
        "momentum": 0.9,
    }
    model = bt.RBM(8, algorithm="pl", engine=engine, random_state=0, **settings).fit(X)
    learnt = softmax(-model.free_energy(patterns))
    assert (abs(learnt - truth) < 4.5 * np.sqrt(truth * (1 - truth) / (0.4**2 * 6000))).all()


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (bt.RBM(visible="binned"), ["pl"]),
        (bt.RBM(visible="auto"), ["pl"]),
        (bt.RBM(visible="gaussian"), ["cd"]),
        (bt.RBM(visible=["binned", "gaussian"]), ["cd"]),
        (bt.RBM(visible="binned", solver="adam"), ["cd"]),
        (bt.DBN((4, 3), visible="binned"), ["pl", "cd"]),
        (bt.DBM((4, 3), visible="binned"), ["cd", "cd"]),
    ],
)
def test_auto_goes_by_the_units(model, expected):
    X = np.random.default_rng(0).normal(size=(40, 2))
    trained = model.set_params(n_iter=0).fit(X).fitted_.layer_parameters
    assert [layer["algorithm"] for layer in trained] == expected


def test_gaussian_units_are_refused():
    with pytest.raises(bt.InputError, match='visible="binned"'):
        bt.RBM(visible="gaussian", algorithm="pl").fit(np.eye(3))
