"""Both engines against the float64 oracle, from the same state and the same draws."""

import itertools

import numpy as np
import pytest
from scipy import sparse, stats
from scipy.special import expit

from boltztune.engines.fused.bits.trainer import BitTrainer
from boltztune.engines.gradients.contrastive import Contrastive
from boltztune.engines.rule import UpdateRule
from boltztune.engines.trainer import PlainTrainer
from boltztune.machine.backends import open_backend
from boltztune.machine.network import Parameters
from boltztune.machine.rows import Rows
from boltztune.machine.units import Units
from tests.devices import TORCH_DEVICES
from tests.engines.oracle import MixedOracle, Oracle, keyed_draws

RATE, DECAY = 0.1, 0.01
SIZES, BATCHES = (1, 7, 33, 257), (1, 20, 65, 300)


def make_case(n_visible, n_hidden, n_rows, settings, grey):
    """Return a case in which no draw is so near its probability that float32 could flip it."""
    for seed in itertools.count():
        rng = np.random.default_rng(seed)
        shapes = (n_visible, n_hidden), (n_visible,), (n_hidden,)
        start = Parameters(*(rng.normal(0, 0.1, shape).astype(np.float32) for shape in shapes))
        data = (rng.random((n_rows, n_visible)) < rng.random(n_visible)).astype(np.float32)
        if grey:
            data *= rng.random(data.shape, dtype=np.float32)
        oracle = Oracle(start, data.mean(0, dtype=float), settings, seed)
        for first in range(0, n_rows, settings.batch_size):
            oracle.step(data[first : first + settings.batch_size].astype(float), RATE, DECAY)
        if oracle.closest_call > 1e-6:
            return start, data, oracle


def start_engine(engine, start, rows, oracle):
    if engine == "fused":
        return BitTrainer(start, rows.mean, oracle.settings, oracle.seed)
    backend = open_backend("cpu" if engine == "dense" else engine, 0)
    backend.has_graphs = False  # a recorded step could not take the oracle's draws
    draws = iter(oracle.draws)
    backend.uniform = lambda shape: backend.put(next(draws).astype(np.float32).reshape(shape))
    backend.normal = backend.uniform
    return PlainTrainer(Contrastive(start, rows.mean, rows.units, oracle.settings, backend))


def assert_matches(engine, start, data, oracle, store=np.asarray):
    rows = Rows(store(data), Units.bits(data.shape[1]))
    trainer = start_engine(engine, start, rows, oracle)
    trainer.train(rows, np.arange(len(data)), RATE, DECAY)
    for got, expected in zip(trainer.parameters(), oracle.parameters, strict=True):
        np.testing.assert_allclose(got, expected, atol=3e-6)
    if engine == "fused":  # the others leave the error to the stage
        w, a, b = oracle.parameters
        up, down = oracle.settings.up, oracle.settings.down
        error = np.mean((expit(down * expit(up * data @ w + b) @ w.T + a) - data) ** 2)
        assert trainer.error(rows, np.arange(len(data))) == pytest.approx(error, rel=1e-4)


ENGINES = pytest.mark.parametrize("engine", ["fused", "dense", *TORCH_DEVICES])
ALGORITHMS = pytest.mark.parametrize("algorithm", ["cd", "pcd", "fpcd"])


@ENGINES
@ALGORITHMS
@pytest.mark.parametrize("batch", BATCHES)
def test_one_step_on_odd_shapes(engine, algorithm, batch):
    for number, shape in enumerate(itertools.product(SIZES, SIZES)):
        settings = UpdateRule(algorithm, 1, batch, 0.5, number % 3 > 0, 0.2)
        assert_matches(engine, *make_case(*shape, batch, settings, grey=number % 2))


@ENGINES
@ALGORITHMS
@pytest.mark.parametrize("centering", [False, True])
@pytest.mark.parametrize("grey", [False, True])
@pytest.mark.parametrize(("gibbs_steps", "up", "down"), [(1, 1, 1), (3, 2, 1), (1, 1, 2)])
def test_several_steps_with_a_short_last_batch(
    engine, algorithm, centering, grey, gibbs_steps, up, down
):
    settings = UpdateRule(algorithm, gibbs_steps, 20, 0.5, centering, 0.2, up, down)
    assert_matches(engine, *make_case(70, 33, 73, settings, grey))


@pytest.mark.parametrize("n_hidden", range(8, 137, 8))
def test_every_compiled_width(n_hidden):
    settings = UpdateRule("fpcd", 1, 5, 0.5, True, 0.2)
    assert_matches("fused", *make_case(66, n_hidden, 15, settings, grey=False))


@pytest.mark.parametrize("engine", ["fused", "dense"])
@pytest.mark.parametrize(
    "store", [sparse.csr_array, np.asfortranarray, np.uint8, np.float64], ids=lambda f: f.__name__
)
def test_every_form_of_storage(engine, store):
    settings = UpdateRule("cd", 1, 10, 0.5, True, 0.2)
    assert_matches(engine, *make_case(130, 9, 25, settings, grey=False), store=store)


@ALGORITHMS
@pytest.mark.parametrize("device", ["cpu", *TORCH_DEVICES])
@pytest.mark.parametrize("share_of_gaps", [0, 0.3])
def test_every_unit_type_with_gaps(algorithm, device, share_of_gaps):
    rng, settings = np.random.default_rng(0), UpdateRule(algorithm, 2, 10, 0.5, True, 0.2)
    visible = ["gaussian", "bernoulli", *["categorical:a"] * 3, "gaussian", *["categorical:b"] * 2]
    variables = [
        rng.normal(size=(25, 1)),
        rng.integers(0, 2, (25, 1)),
        np.eye(3)[rng.integers(0, 3, 25)],
        rng.normal(size=(25, 1)),
        np.eye(2)[rng.integers(0, 2, 25)],
    ]
    data = np.hstack([np.where(rng.random((25, 1)) < share_of_gaps, np.nan, x) for x in variables])
    start = Parameters(*(rng.normal(0, 0.3, shape).astype(np.float32) for shape in [(8, 5), 8, 5]))
    oracle = MixedOracle(start, np.nanmean(data, 0), settings, [0, 5], [[2, 3, 4], [6, 7]])
    oracle.train(data, n_epochs=2, rate=RATE, weight_decay=DECAY)
    assert oracle.closest_call > 1e-5

    rows = Rows(data, Units.named(visible, 8), has_gaps=share_of_gaps > 0)
    trainer = start_engine("dense" if device == "cpu" else device, start, rows, oracle)
    for _ in range(2):
        trainer.train(rows, np.arange(25), RATE, DECAY)
    for got, expected in zip(trainer.parameters(), oracle.parameters, strict=True):
        np.testing.assert_allclose(got, expected, atol=1e-5)


def test_keyed_draws_are_uniform_and_unrelated():
    draws = np.array([keyed_draws(7, step, 1, 50, 400) for step in range(50)])
    assert stats.kstest(draws.ravel(), "uniform").pvalue > 1e-4
    centred = (draws - 0.5) * np.sqrt(12)
    for axis, lag in itertools.product(range(3), (1, 2, 16)):
        correlation = np.mean(centred * np.roll(centred, lag, axis))
        assert abs(correlation) < 4.5 / np.sqrt(draws.size)


def test_the_fused_engine_leaves_no_denormals_and_restores_the_float_mode():
    settings = UpdateRule("cd", 1, 1, 0.0, False, 0.0)
    start, data, _ = make_case(9, 9, 1, settings, grey=False)
    rows = Rows(data, Units.bits(9))
    trainer = BitTrainer(start, rows.mean, settings, 0)
    for _ in range(140):  # halving takes the weights down through the denormal range
        trainer.train(rows, np.zeros(1, int), 0.0, 0.5)
        sizes = np.abs(trainer.parameters().weights)
        assert not ((sizes > 0) & (sizes < np.finfo(np.float32).tiny)).any()
    assert sizes.max() < 1e-37
    assert np.float32(1e-38) / np.float32(10) > 0


def test_rows_that_do_not_fit_never_reach_the_kernel():
    settings = UpdateRule("cd", 1, 2, 0.0, False, 0.0)
    start, data, _ = make_case(9, 9, 2, settings, grey=False)
    trainer = BitTrainer(start, data.mean(0), settings, 0)
    for values, order in [(data[:, :8], [0]), (data, [2]), (data, [-1])]:
        with pytest.raises(ValueError, match="do not fit"):
            trainer.train(Rows(values, Units.bits(values.shape[1])), np.array(order), 0.1, 0.0)
