import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA

import boltztune as bt
from boltztune.machine.units import Units
from boltztune.training.input_noise import Swapper, swap_cells
from tests.models import tiny

pytestmark = pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning")
QUICK = {"n_iter": 2, "n_finetune_iter": 3, "random_state": 0}


def on_a_curve(n_rows, seed):
    """Columns of every kind, which all follow one hidden number."""
    t = np.random.default_rng(seed).uniform(-1, 1, n_rows)
    return pd.DataFrame(
        {
            "line": 1000 + 50 * t,
            "bowl": t**2,
            "wave": np.sin(3 * t),
            "sign": np.where(t > 0, "plus", "minus"),
            "third": np.array(["a", "b", "c"])[(1.5 * (t + 1)).astype(int)],
        }
    )


@pytest.mark.parametrize("sizes", [(64, 4), 12])
def test_it_beats_pca_and_its_own_stack_on_new_rows(sizes):
    X = (load_digits().data > 7).astype(np.float32)
    train, test = X[::2], X[1::2]
    model = bt.DBNAutoencoder(sizes, n_finetune_iter=60, random_state=0).fit(train)
    codes = model.transform(test)
    pca = PCA(codes.shape[1]).fit(train)
    rival = np.mean((pca.inverse_transform(pca.transform(test)).clip(0, 1) - test) ** 2)
    error = np.mean((model.inverse_transform(codes) - test) ** 2)
    assert error < 0.95 * min(rival, model.stack_.reconstruction_error(test))
    assert model.reconstruction_error(test) == pytest.approx(error, rel=1e-4)
    scores = bt.score_rows(model, test, measure="reconstruction")["score"]
    assert scores.mean() == pytest.approx(-error, rel=1e-4)


@pytest.mark.parametrize(
    ("visible", "engine"), [("auto", "auto"), ("auto", "dense"), ("binned", "auto")]
)
def test_a_table_with_gaps_is_coded_and_filled(visible, engine):
    train, test = on_a_curve(600, 0), on_a_curve(200, 1)
    train = train.mask(np.random.default_rng(2).random(train.shape) < 0.1)
    model = bt.DBNAutoencoder((32, 2), visible=visible, engine=engine, random_state=0)
    model.set_params(n_finetune_iter=40, input_noise=0.05).fit(train)
    rebuilt = model.inverse_transform(model.transform(test))
    for column in ("line", "bowl", "wave"):
        assert np.mean((rebuilt[column] - test[column]) ** 2) < 0.3 * test[column].var()
    assert (rebuilt[["sign", "third"]] == test[["sign", "third"]]).mean().min() > 0.9

    holed = test.assign(line=test["line"].mask(test.index % 2 == 0))
    filled = model.impute(holed)
    pd.testing.assert_frame_equal(filled[1::2], test[1::2])
    np.testing.assert_allclose(
        filled["line"][::2], model.reconstruct(holed)["line"][::2], rtol=1e-3
    )
    assert np.mean((filled["line"] - test["line"])[::2] ** 2) < 0.3 * test["line"].var()
    assert list(model.sample(3, burn_in=5, random_state=0)) == list(test)


def test_gaps_are_no_targets():
    """The second column copies the first where it is known. An untrained stack cannot tell."""
    X = np.repeat(np.arange(400) % 2, 2).reshape(400, 2).astype(float)
    X[40:, 1] = np.nan
    options = {"n_iter": 0, "input_noise": 0, "early_stopping": False, "random_state": 0}
    model = bt.DBNAutoencoder(1, finetune_learning_rate=0.1, **options).fit(X)
    assert model.reconstruction_error([[0, 0], [1, 1]]) < 0.01
    assert np.mean((model.impute([[0, np.nan], [1, np.nan]])[:, 1] - [0, 1]) ** 2) < 0.05


def test_early_stopping_keeps_the_best_epoch():
    rng = np.random.default_rng(0)
    train, valid = rng.random((2, 30, 40)) < 0.5  # noise, so that only overfitting is possible
    model = bt.DBNAutoencoder((32, 8), input_noise=0, n_iter_no_change=3, random_state=0)
    errors = model.fit(train, X_valid=valid).history_.query("layer == -1")["validation_error"]
    assert len(errors) == errors.argmin() + 4 < model.n_finetune_iter
    assert model.reconstruction_error(valid) == pytest.approx(errors.min(), rel=1e-4)


def test_a_paused_run_equals_fit_and_the_stack_is_a_plain_dbn():
    X = tiny.patterns(300)
    model = bt.DBNAutoencoder((8, 2), dropout=0.2, **QUICK)
    run = model.start(sparse.csr_array(X))
    while not run.is_over:
        run.advance(1)
        run.snapshot().reconstruct(X)
    np.testing.assert_allclose(run.snapshot().transform(X), model.fit(X).transform(X), atol=1e-3)
    stack = bt.DBN((8, 2), n_iter=2, random_state=0).fit(X)
    np.testing.assert_array_equal(model.stack_.transform(X), stack.transform(X))


def test_a_stack_from_ptt_keeps_its_ladder_and_samples(tmp_path):
    X, pretraining = tiny.patterns(100), {"n_iter": 2, "algorithm": "ptt", "random_state": 0}
    bt.DBNAutoencoder(3, n_finetune_iter=1, **pretraining).fit(X).save(tmp_path / "m")
    stack, plain = bt.load(tmp_path / "m").stack_, bt.DBN(3, **pretraining).fit(X)
    ours, theirs = (model.log_likelihood(X, method="ladder").value for model in (stack, plain))
    assert ours == theirs
    np.testing.assert_array_equal(*(model.sample(9, random_state=0) for model in (stack, plain)))


def test_a_width_of_zero_leaves_its_layer_out():
    X = tiny.patterns(50)
    skipping = bt.DBNAutoencoder((0, 3), learning_rate=(0.5, 0.1), **QUICK).fit(X)
    plain = bt.DBNAutoencoder(3, learning_rate=0.1, **QUICK).fit(X)
    np.testing.assert_array_equal(skipping.transform(X), plain.transform(X))
    assert clone(skipping.stack_).fit(X).n_components == (3,)


@pytest.mark.parametrize(
    "wrong",
    [
        {"n_components": (4, 0)},
        {"input_noise": 1},
        {"n_finetune_iter": 0},
        {"finetune_weight_decay": -1},
    ],
)
def test_a_wrong_parameter_is_named(wrong):
    with pytest.raises(bt.InputError, match=next(iter(wrong))):
        bt.DBNAutoencoder(**wrong).fit(tiny.patterns(20))


@pytest.mark.parametrize("X", [np.ones((1, 3)), np.zeros((5, 1)), np.eye(2)])
def test_a_code_may_be_wider_than_the_data(X):
    model = bt.DBNAutoencoder((4, 6), input_noise=0, n_finetune_iter=20, random_state=0)
    assert model.fit(X).reconstruction_error(X) < 0.01


def test_a_saved_model_gives_the_same_codes_without_numba(tmp_path):
    frame = on_a_curve(60, 0)
    model = bt.DBNAutoencoder((0, 6, 2), visible="auto", **QUICK).fit(frame)
    model.save(tmp_path / "model.safetensors")
    frame.to_parquet(tmp_path / "rows.parquet")
    program = (
        "import sys, boltztune, numpy, pandas\n"
        "model, rows = boltztune.load('model.safetensors'), pandas.read_parquet('rows.parquet')\n"
        "numpy.save('codes.npy', model.transform(rows))\n"
        "model.reconstruct(rows), model.impute(rows)\n"
        "assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    np.testing.assert_allclose(np.load(tmp_path / "codes.npy"), model.transform(frame), atol=1e-6)
    loaded = bt.load(tmp_path / "model.safetensors")
    pd.testing.assert_frame_equal(loaded.reconstruct(frame), model.reconstruct(frame))


def test_swaps_take_their_share_and_keep_related_columns_together():
    rng, n_rows = np.random.default_rng(0), 4000
    first, second = rng.normal(size=(2, n_rows, 1))
    groups = np.eye(3)[rng.integers(3, size=n_rows)]
    states = np.hstack([first, -first, second, groups]).astype(np.float32)
    units = Units.named(["gaussian"] * 3 + ["categorical:a"] * 3, 6)
    chosen = Swapper(states, units, 0.3, rng).choose(n_rows)
    np.testing.assert_allclose(chosen.mean(0), 0.3, atol=4 * (0.3 * 0.7 / n_rows) ** 0.5)
    related = np.corrcoef(chosen.T)[0]
    assert related[1] > 0.99
    assert abs(related[2:]).max() < 4 / n_rows**0.5
    expected = np.where(chosen, np.roll(states, 1, axis=0), states)
    np.testing.assert_allclose(swap_cells(states, chosen), expected, atol=1e-6)
    np.testing.assert_array_equal(expected[:, 3:].sum(1), 1)


def test_weights_decide_what_a_narrow_code_keeps():
    X = np.vstack([np.outer(np.linspace(-1, 1, 100), line) for line in ([1, 1], [1, -1])])
    model = bt.DBNAutoencoder(1, visible="gaussian", input_noise=0, early_stopping=False)
    model.set_params(n_finetune_iter=30, random_state=0)
    for heavy, light in (0, 100), (100, 0):
        weights = np.ones(200)
        weights[heavy : heavy + 100] = 9
        model.fit(X, sample_weight=weights)
        errors = [model.reconstruction_error(X[start : start + 100]) for start in (heavy, light)]
        assert errors[0] < 0.1 * errors[1]
