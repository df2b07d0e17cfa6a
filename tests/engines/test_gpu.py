"""What only a GPU can show. Its single steps meet the oracle in test_step.py."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_digits, load_wine

import boltztune as bt
from boltztune.engines import trainer
from boltztune.machine.backends import TorchBackend
from tests.devices import needs_gpu

pytestmark = needs_gpu
DIGITS = (load_digits().data / 16).astype(np.float32)
ON_GPU = {"device": "cuda", "random_state": 0}


def wine_with_gaps():
    table = load_wine(as_frame=True).frame.astype({"target": "category"})
    return table.mask(np.random.default_rng(0).random(table.shape) < 0.1)


def weights_of(model):
    return np.concatenate([layer.weights.ravel() for layer in model.fitted_.network.layers])


@pytest.mark.parametrize(
    ("model", "X"),
    [
        *(
            (bt.RBM(9, algorithm=name, gibbs_steps=2), DIGITS[:130])
            for name in ("cd", "pcd", "fpcd")
        ),
        (bt.DBM((9, 5), n_joint_iter=2), DIGITS[:130]),
        (bt.RBM(9, visible="auto"), wine_with_gaps()),
        (bt.RBM(9, visible="binned", algorithm="pcd"), wine_with_gaps()),
        (bt.DBM((9, 5), visible="binned", n_joint_iter=2), wine_with_gaps()),
    ],
)
def test_replayed_steps_equal_plain_ones(model, X, monkeypatch):
    model = clone(model).set_params(n_iter=3, learning_rate_schedule="linear", **ON_GPU)
    graphs, record = [], TorchBackend.record
    monkeypatch.setattr(TorchBackend, "record", lambda *x: graphs.append(record(*x)) or graphs[-1])
    replayed = weights_of(model.fit(X))
    n_graphs = len(graphs)
    monkeypatch.setattr(trainer, "UNRECORDED_STEPS", np.inf)
    np.testing.assert_allclose(replayed, weights_of(model.fit(X)), atol=1e-4)
    assert len(graphs) == n_graphs > 0


def test_it_learns_as_well_as_the_cpu():
    def errors(device):
        models = [bt.RBM(32, device=device, random_state=seed).fit(DIGITS) for seed in range(8)]
        return pd.Series([model.reconstruction_error(DIGITS) for model in models])

    cpu, gpu = errors("cpu"), errors("cuda")
    assert abs(cpu.mean() - gpu.mean()) < 4 * np.hypot(cpu.sem(), gpu.sem())


def test_threads_that_record_at_once_get_the_results_of_one():
    def train(seed):
        return bt.RBM(16, n_iter=2, device="cuda", random_state=seed).fit(DIGITS).components_

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(train, range(24)))
    np.testing.assert_array_equal(together, [train(seed) for seed in range(24)])


def test_a_search_frees_its_trials_and_leaves_a_model_for_any_machine(tmp_path):
    import torch

    held = []
    for n_trials in (12, 12, 48):
        result = bt.tune(bt.RBM(device="cuda"), DIGITS, n_trials=n_trials, test=0.2)
        held.append(torch.cuda.memory_allocated())
    assert result.n_failed == 0
    assert result.test_score < result.baseline_test / 3
    assert held[2] < held[1] + 2**30
    result.best_model.save(tmp_path / "model.safetensors")
    loaded = bt.load(tmp_path / "model.safetensors")
    np.testing.assert_array_equal(loaded.transform(DIGITS), result.best_model.transform(DIGITS))


def test_rows_that_come_in_pieces_or_sparse():
    from scipy import sparse

    streamed = bt.RBM(32, **ON_GPU)
    for piece in np.array_split(DIGITS, 6) * 5:
        streamed.partial_fit(piece)
    from_sparse = bt.RBM(32, n_iter=5, **ON_GPU).fit(sparse.csr_array(DIGITS))
    for model in (streamed, from_sparse):
        assert model.reconstruction_error(DIGITS) < DIGITS.var(0).mean() / 2


def test_a_second_gpu_records_with_its_own_generator():
    if pytest.importorskip("torch").cuda.device_count() < 2:
        pytest.skip("there is no second CUDA GPU")
    first, second = (bt.RBM(9, device=f"cuda:{x}", random_state=0).fit(DIGITS) for x in (0, 1))
    np.testing.assert_allclose(weights_of(first), weights_of(second), atol=1e-4)
