"""A run can be paused and looked at, and the estimators' other promises about training."""

import numpy as np
import pandas as pd
import pytest
from sklearn.neural_network import BernoulliRBM

import boltztune as bt
from tests.models import tiny

pytestmark = pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning")
X = tiny.patterns(300)
WITH_GAPS = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)


def weights(model):
    fitted = model.fitted_
    tuned = fitted.fine_tuned.weights if fitted.fine_tuned else []
    return [array for layer in fitted.network.layers for array in layer] + tuned


@pytest.mark.parametrize("data", [X, WITH_GAPS], ids=["whole", "gaps"])
@pytest.mark.parametrize(
    "model",
    [
        bt.RBM(6, algorithm="fpcd", learning_rate_schedule="late"),
        bt.RBM(3, learning_rate=1.0, n_iter=60, early_stopping=True, n_iter_no_change=2),
        bt.DBN((6, 4), algorithm="pcd", visible="gaussian", monitor=True),
        bt.DBM((6, 4), n_iter=4, n_joint_iter=5),
        bt.DBMClassifier((6, 4), n_iter=3, n_joint_iter=2, n_finetune_iter=6),
    ],
    ids=repr,
)
def test_advancing_in_pieces_gives_the_same_bits(model, data):
    run = model.set_params(random_state=0).start(data, X[:, 0])
    run.advance(1)
    early = run.snapshot()
    before = [array.copy() for array in weights(early)]
    assert len(early.history_) == 1
    while not run.is_over:
        run.advance(3)
        run.snapshot().history_.describe()
    model.fit(data, X[:, 0])
    pd.testing.assert_frame_equal(run.snapshot().history_, model.history_, check_exact=True)
    assert all(map(np.array_equal, weights(run.snapshot()), weights(model)))
    assert all(map(np.array_equal, weights(early), before))


def test_the_joint_stage_stops_early_and_keeps_its_best_epoch():
    valid = tiny.patterns(50, seed=1)
    options = {"n_joint_iter": 300, "joint_learning_rate": 0.5, "n_iter_no_change": 3}
    dbm = bt.DBM((6, 4), early_stopping=True, random_state=0, **options).fit(X, X_valid=valid)
    errors = dbm.history_.query("layer == 0").validation_error
    assert len(errors) == errors.argmin() + 1 + 3 < 300
    assert dbm.reconstruction_error(valid) == pytest.approx(errors.min(), rel=1e-4)


@pytest.mark.parametrize("scale", [0, -1 / 255, np.nan, np.inf, "1"])
def test_prepare_wants_a_positive_scale(scale):
    with pytest.raises(bt.InputError, match="scale"):
        bt.RBM().prepare([[0, 255]], scale)


def test_partial_fit_minds_verbose_monitor_and_a_changed_width(capsys):
    rbm = bt.RBM(4, verbose=1, monitor=True).partial_fit(X).partial_fit(X)
    assert "[RBM] layer 1, epoch 2" in capsys.readouterr().err
    assert rbm.history_.pseudo_likelihood.iloc[-1] == pytest.approx(
        rbm.score_samples(X[np.arange(32) * 300 // 32]).mean(), rel=1e-4
    )
    with pytest.raises(bt.InputError, match=r"n_components is 5, but the model has 4.*call fit"):
        rbm.set_params(n_components=5).partial_fit(X)


def test_validation_labels_may_be_spelled_differently():
    y = np.where(X[:, 0] == 1, "yes", "no")
    histories = [
        bt.DBNClassifier((6,), n_finetune_iter=5, random_state=0)
        .fit(X, y, X_valid=X, y_valid=spelled)
        .history_
        for spelled in (y, np.char.upper(y))
    ]
    pd.testing.assert_frame_equal(*histories)


def test_prepare_needs_a_fit_to_know_a_raw_tables_types():
    with pytest.raises(bt.InputError, match=r"only known after fit"):
        bt.RBM(visible="auto").prepare(pd.DataFrame({"town": ["a", "b"]}))


@pytest.mark.parametrize("kind", [bt.RBM(6), bt.DBM((6, 4), n_joint_iter=1)], ids=repr)
def test_the_history_is_in_the_users_units(kind):
    values = X[:100] * np.arange(1, 13) * 100
    model = kind.set_params(visible="gaussian", monitor=True).fit(values, X_valid=values[:20])
    last = model.history_.iloc[-1]
    assert last.train_error == pytest.approx(model.reconstruction_error(values), rel=1e-3)
    assert last.validation_error == pytest.approx(model.reconstruction_error(values[:20]), rel=1e-3)


@pytest.mark.parametrize("visible", ["bernoulli", "auto"])
def test_feature_names_out_checks_the_names_in(visible):
    frame = pd.DataFrame(X).add_prefix("c")
    rbm = bt.RBM(2, visible=visible).fit(frame)
    assert list(rbm.get_feature_names_out(frame.columns)) == ["rbm0", "rbm1"]
    with pytest.raises(ValueError, match="input_features"):
        rbm.get_feature_names_out(frame.columns[::-1])


@pytest.mark.parametrize("engine", ["fused", "dense"])
def test_huge_but_finite_weights_count_as_divergence(engine):
    with pytest.raises(bt.InputError, match="diverged in epoch"):
        bt.RBM(5, weight_decay=3.5, engine=engine).fit(X)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float32, np.float64])
@pytest.mark.parametrize("visible", ["bernoulli", "auto"])
def test_features_have_scikit_learns_type(dtype, visible):
    data = X.astype(dtype)
    expected = BernoulliRBM(2, n_iter=1).fit(data).transform(data).dtype
    assert bt.RBM(2, visible=visible).fit(data).transform(data).dtype == expected
