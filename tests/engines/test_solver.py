"""The solver against the published recurrences, and its fused twin against the solver."""

from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.base import clone

import boltztune as bt
from boltztune.engines.fused.chains.learning import FusedSolver
from boltztune.engines.rule import UpdateRule
from boltztune.engines.solver import Solver, Variables
from boltztune.machine.backends import TorchBackend, open_backend
from tests.devices import TORCH_DEVICES
from tests.models import tiny

SHAPES = (19, 7), (19,), (7,)


def draws(seed):
    rng = np.random.default_rng(seed)
    return [rng.normal(size=shape).astype(np.float32) for shape in SHAPES]


def halve(steps):
    for step in steps:
        step /= 2


def stepped(kind, rule, device="cpu", whiten=None):
    backend = open_backend(device, 0)
    arrays, offsets = list(map(backend.put, draws(0))), list(map(backend.put, draws(1)[1:]))
    solver = kind(Variables(arrays[:1], arrays[1:], offsets, whiten=whiten), rule, backend)
    for seed in range(2, 22):
        solver.step(list(map(backend.put, draws(seed))), 0.05, 0.01)
    return list(map(backend.get, arrays))


def test_adam_follows_its_published_recurrence():
    x, expected, first, second = np.ones(3), np.ones(3), 0, 0
    adam = Solver(Variables([x], []), UpdateRule(momentum=0.9, solver="adam"))
    for t, gradient in enumerate(np.random.default_rng(0).normal(size=(20, 3)), 1):
        first, second = 0.9 * first + 0.1 * gradient, 0.999 * second + 0.001 * gradient**2
        expected += 0.01 * first / (1 - 0.9**t) / (np.sqrt(second / (1 - 0.999**t)) + 1e-8)
        adam.step([gradient.copy()], 0.01, 0.0)
    np.testing.assert_allclose(x, expected)


@pytest.mark.parametrize("kind", [Solver, FusedSolver])
@pytest.mark.parametrize("solver", ["sgd", "adam"])
def test_the_l1_penalty_holds_a_weight_at_zero_against_a_smaller_slope(kind, solver):
    weights, slopes = np.zeros((1, 4), np.float32), np.float32([[-0.11, -0.09, 0.09, 0.11]])
    steps = kind(Variables([weights], []), UpdateRule(momentum=0.5, solver=solver, l1_penalty=0.1))
    for _ in range(30):
        steps.step([slopes.copy()], 0.1, 0.0)
    assert np.sign(weights).tolist() == [[-1, 0, 0, 1]]


@pytest.mark.parametrize("solver", ["sgd", "adam"])
@pytest.mark.parametrize("l1_penalty", [0, 0.3])
@pytest.mark.parametrize("whiten", [None, halve])
def test_the_fused_solver_takes_the_plain_steps(solver, l1_penalty, whiten):
    rule = UpdateRule(momentum=0.7, solver=solver, l1_penalty=l1_penalty, up=2)
    expected = stepped(Solver, rule, whiten=whiten)
    for ours, theirs in zip(stepped(FusedSolver, rule, whiten=whiten), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize("device", TORCH_DEVICES)
def test_adam_and_l1_and_more_chains_train_on_pytorch(device):
    rule = UpdateRule(momentum=0.7, solver="adam", l1_penalty=0.3)
    for ours, theirs in zip(stepped(Solver, rule, device), stepped(Solver, rule), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)
    X, options = tiny.patterns(200), {"algorithm": "pcd", "n_chains": 50, "l1_penalty": 1e-4}
    rbm = bt.RBM(6, solver="adam", learning_rate=0.03, n_iter=30, random_state=0, **options)
    assert rbm.set_params(device=device).fit(X).reconstruction_error(X) < X.var(0).mean() / 2


@pytest.mark.parametrize(
    "model",
    [
        bt.RBM(5, algorithm="fpcd"),
        bt.RBM(5, algorithm="pcd", n_chains=7, l1_penalty=1e-3),
        bt.DBM((5, 3), n_joint_iter=2),
    ],
)
def test_a_recorded_step_reads_its_rows_and_rates_from_tensors(model, monkeypatch):
    """A stand-in for a CUDA graph, which calls the recorded step again."""
    pytest.importorskip("torch")
    options = {"n_iter": 3, "learning_rate_schedule": "linear", "random_state": 0}
    model, X = clone(model).set_params(device="torch-cpu", **options), tiny.patterns(130)
    expected, recorded, start = model.fit(X).transform(X), [], TorchBackend.__init__

    def with_graphs(backend, *arguments):
        start(backend, *arguments)
        backend.has_graphs = True
        backend.record = lambda step: recorded.append(step) or SimpleNamespace(replay=step)

    monkeypatch.setattr(TorchBackend, "__init__", with_graphs)
    np.testing.assert_allclose(model.fit(X).transform(X), expected, atol=1e-5)
    assert len(recorded) == model.history_["layer"].nunique()
