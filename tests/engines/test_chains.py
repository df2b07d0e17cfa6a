"""The fused chains against the machine's own equations."""

import numpy as np
import pytest
from scipy.special import softmax

import boltztune as bt
from boltztune.engines.fused.chains import sampler as fused
from boltztune.engines.gibbs import Sampler
from boltztune.machine.backends import NumpyBackend
from boltztune.machine.network import Network, Parameters

MIXED = ["bernoulli", *["categorical:a"] * 3, "gaussian", "bernoulli", *["categorical:b"] * 19]


def samplers(visible, n_hidden, scale=0.3):
    """Return the fused and the plain sampler of one random RBM, and a way to draw states."""
    rng, width = np.random.default_rng(0), len(visible)
    row = [float(kind not in visible[:place]) for place, kind in enumerate(visible)]
    units = bt.RBM(visible=visible).prepare([row, row]).calibrated.units
    shapes = (width, n_hidden), width, n_hidden
    layer = Parameters(*(rng.normal(0, scale, shape).astype(np.float32) for shape in shapes))
    both = (
        fused.FusedSampler(units, n_hidden, rng.random(width), 0),
        Sampler(Network(units, [layer]), 0),
    )
    for sampler in both:
        sampler.load(layer)

    def draw(count):
        means = units.mean(np.zeros((count, width), np.float32))
        return np.ascontiguousarray(units.draw(means, NumpyBackend(count)), np.float32)

    return both, draw


@pytest.mark.parametrize("n_hidden", [1, 17, 130, 1100])
@pytest.mark.parametrize("visible", [["bernoulli"] * 3, ["bernoulli"] * 129, MIXED], ids=len)
def test_free_energies_and_gradients_equal_the_plain_ones(visible, n_hidden):
    (fast, plain), draw = samplers(visible, n_hidden)
    data, chains, rng = draw(70), draw(5), np.random.default_rng(1)
    np.testing.assert_allclose(fast.log_weights(data), plain.log_weights(data), 1e-5, 1e-4)
    offsets = rng.random(len(visible), np.float32), rng.random(n_hidden, np.float32)
    for given in offsets, ():
        moved = [[x.copy() for x in given] for _ in range(2)]
        found, expected = (
            fast.gradient(data, chains, moved[0]),
            plain.gradient(data, chains, moved[1]),
        )
        for ours, theirs in zip(found + moved[0], expected + moved[1], strict=True):
            np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_sweeps_reach_the_exact_distribution():
    (fast, plain), draw = samplers(MIXED[:4], 5, scale=1)
    states = draw(20_000)
    fast.sweep(states, 30)
    seen, counts = np.unique(states, axis=0, return_counts=True)
    assert len(seen) == 6
    expected = len(states) * softmax(plain.log_weights(seen))
    assert (np.abs(counts - expected) < 4.5 * np.sqrt(expected)).all()


def test_a_sweep_of_mixed_units_has_the_plain_ones_moments():
    both, draw = samplers(MIXED, 5, scale=1)
    results = [draw(20_000) for _ in both]
    for sampler, states in zip(both, results, strict=True):
        sampler.sweep(states, 2)
    for ours, theirs in results, np.square(results):
        stderr = np.sqrt((ours.var(0) + theirs.var(0)) / len(ours))
        assert (np.abs(ours.mean(0) - theirs.mean(0)) <= 4.5 * stderr).all()


def test_the_chains_do_not_depend_on_the_number_of_cores(monkeypatch):
    monkeypatch.setattr(fused, "WORK_PER_THREAD", 1)
    results = []
    for n_cores in (1, 3):
        monkeypatch.setattr(fused, "kernel_threads", lambda n_cores=n_cores: n_cores)
        (fast, _), draw = samplers(MIXED, 20)
        results.append(draw(201))
        fast.sweep(results[-1], 3)
        assert len(fast._blocks) == n_cores
    np.testing.assert_array_equal(*results)
