"""Finite differences check the plain gradient, and that checks the fused one."""

import itertools
from functools import partial

import numpy as np
import pytest

from boltztune.engines.fused.backprop.network import FusedLearner
from boltztune.engines.learners import Learner
from boltztune.engines.rule import UpdateRule
from boltztune.engines.solver import Solver, Variables
from boltztune.machine.autoencoder import mirrored
from boltztune.machine.feedforward import FeedForward, unroll
from boltztune.machine.units import Units

MIXED = ["bernoulli", "categorical:a", "gaussian", "categorical:a", "categorical:a"]
WIRINGS = pytest.mark.parametrize("wiring", ["dbn", "dbm", "autoencoder"])


def problem(wiring, sizes, n_rows, density=1.0):
    """Return a network, a batch, and the output's units, targets and known cells."""
    rng = np.random.default_rng(0)
    if wiring == "autoencoder":
        sizes = (*sizes, *sizes[-2::-1])
        units = Units.named(MIXED if sizes[0] == len(MIXED) else "bernoulli", sizes[0])
        known = rng.random((n_rows, units.n_variables)) > 0.2
    else:
        sizes, units = (*sizes, 3), Units.named("categorical:class", 3)
        known = np.ones((n_rows, 1), bool)
    weights = [rng.normal(size=shape) / shape[0] ** 0.5 for shape in itertools.pairwise(sizes)]
    biases = [rng.normal(size=size) for size in sizes[1:]]
    network = FeedForward(weights, biases, unroll(len(sizes) - 2, mean_field=wiring == "dbm"))
    if wiring == "autoencoder":
        network = mirrored(weights, biases)
    X = rng.random((n_rows, sizes[0])) * (rng.random((n_rows, sizes[0])) < density)
    return network, X, units, units.mean(rng.normal(size=(n_rows, sizes[-1]))), known


def last_step(fused, n_rows):
    """Return its gradients and dropout masks, as ``FeedForward.gradients`` has them."""
    gradients = [x.unpadded(x.gradient) / n_rows for x in (*fused._weights, *fused._biases)]
    masks = {
        update.layer: (output[:n_rows, : fused._widths[update.layer]] != 0) / (1 - dropout)
        for update, _, _, dropout, output, _ in fused._tape[1:-1]
    }
    return gradients, list(masks.values())


def row_losses(network, X, units, targets, known, masks=None):
    inputs = network.total_input(X, masks)
    fits = (targets * inputs * known[:, units.variable_of_unit]).sum(1)
    return units.log_partition(inputs, known) - fits


def slope_at(array, place, loss):
    losses = []
    for shift in (1e-6, -2e-6, 1e-6):
        array[place] += shift
        losses.append(loss())
    return (losses[0] - losses[1]) / 2e-6


@WIRINGS
@pytest.mark.parametrize("dropout", [False, True])
@pytest.mark.parametrize("hidden", [(4,), (4, 3), (4, 3, 2)])
def test_backpropagation_matches_finite_differences(hidden, wiring, dropout):
    network, X, units, targets, known = task = problem(wiring, (5, *hidden), 7)
    rng, masks = np.random.default_rng(1), None
    if dropout:
        masks = [(rng.random((7, len(bias))) > 0.3) / 0.7 for bias in network.biases[:-1]]
    found = network.gradients(X, units, targets, known[:, units.variable_of_unit], masks)
    for array, gradient in zip(network.weights + network.biases, found.parameters, strict=True):
        for place in np.ndindex(array.shape):
            slope = slope_at(array, place, lambda: row_losses(*task, masks).mean())
            assert gradient[place] == pytest.approx(slope, abs=1e-7)


@WIRINGS
@pytest.mark.parametrize(("dropout", "density"), [(0, 1), (0.5, 0.2)])
@pytest.mark.parametrize("sizes", [(5, 1), (5, 4, 3, 2), (64, 128), (131, 70, 65, 17)])
def test_fused_steps_equal_the_plain_ones(sizes, wiring, dropout, density):
    """The batches shrink, so that the padding holds rows of earlier steps."""
    network, X, units, targets, known = problem(wiring, sizes, 130, density)
    known = known[:, units.variable_of_unit]
    fused = FusedLearner(network, units, 130, dropout, seed=0)
    adam = Solver(
        Variables(network.weights, network.biases), UpdateRule(momentum=0.9, solver="adam")
    )
    for n_rows in (130, 67, 1):
        batch = X[-n_rows:], targets[-n_rows:], known[-n_rows:]
        fused.learn(*batch, 0.01)
        gradients, masks = last_step(fused, n_rows)
        expected = network.gradients(batch[0], units, *batch[1:], masks).parameters
        for ours, theirs in zip(gradients, expected, strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-4 * abs(theirs).max())
        adam.step([-x.astype(float) for x in gradients], 0.01, 0)
        learnt = fused.network()
        for ours, theirs in zip(
            learnt.weights + learnt.biases, network.weights + network.biases, strict=True
        ):
            np.testing.assert_allclose(ours, theirs, atol=1e-5)
    many = np.tile(X, (3, 1))
    np.testing.assert_allclose(fused.means(many), units.mean(network.total_input(many)), atol=2e-5)


@pytest.mark.parametrize("learner", [partial(FusedLearner, batch_size=7), Learner])
def test_decay_shrinks_the_weights_beside_adams_step_and_spares_the_biases(learner):
    network, X, units, targets, _ = problem("dbn", (5, 4, 3), 7)
    learners = [learner(network, units, dropout=0, seed=0, decay=decay) for decay in (0, 3)]
    for each in learners:
        each.learn(X, targets, None, 0.1)
    free, decayed = (each.network() for each in learners)
    for before, ours, theirs in zip(network.weights, decayed.weights, free.weights, strict=True):
        np.testing.assert_allclose(theirs - ours, 0.3 * before, atol=1e-6)
    np.testing.assert_array_equal(np.concatenate(decayed.biases), np.concatenate(free.biases))


def test_fused_dropout_is_independent_across_rows_units_layers_and_steps():
    network, X, units, targets, _ = problem("dbn", (5, 100, 100), 100)
    fused, dropped = FusedLearner(network, units, 100, 0.3, seed=0), []
    for _ in range(2):
        fused.learn(X, targets, None, 0.0)
        dropped += [mask == 0 for mask in last_step(fused, 100)[1]]
    first = dropped[0]
    others = [*dropped[1:], np.roll(first, 1, axis=0), np.roll(first, 1, axis=1)]
    assert first.mean() == pytest.approx(0.3, abs=4 * (0.3 * 0.7 / first.size) ** 0.5)
    for other in others:
        assert abs(np.corrcoef(first.ravel(), other.ravel())[0, 1]) < 4 / first.size**0.5


@pytest.mark.parametrize("wiring", ["dbn", "dbm"])
@pytest.mark.parametrize("fused", [False, True])
def test_adversarial_rows_climb_their_own_loss_within_the_limits(wiring, fused):
    network, X, units, targets, _ = task = problem(wiring, (5, 4, 3), 7)
    learner = FusedLearner(network, units, 7, 0, 0) if fused else Learner(network, units, 0, 0)
    limits = np.array([[0, 0, 0, -np.inf, -np.inf], [1, 1, 1, np.inf, np.inf]])
    learner.learn(X, targets, None, 0.0)
    slopes = [slope_at(X, place, lambda: row_losses(*task).sum()) for place in np.ndindex(X.shape)]
    slopes = np.reshape(slopes, X.shape)
    moved = X + 0.8 * slopes / np.linalg.norm(slopes, axis=1, keepdims=True)
    assert (moved.clip(*limits) != moved).any()
    np.testing.assert_allclose(learner.adversarial(7, limits, 0.8), moved.clip(*limits), atol=1e-4)
