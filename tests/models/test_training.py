"""``fit`` and ``partial_fit``: what they accept, refuse, record and warn about."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.utils.estimator_checks import parametrize_with_checks

import boltztune as bt
from tests.models import tiny

QUICK = {"n_iter": 2, "out_of_range": "clip"}
quiet = pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning")


@quiet
@parametrize_with_checks(
    [
        bt.RBM(5, **QUICK),
        bt.RBM(5, hidden="relu", dropout=0.1, **QUICK),
        bt.DBN((5, 3), **QUICK),
        bt.DBM((5, 3), n_joint_iter=1, **QUICK),
        bt.DBNAutoencoder((5, 3), n_finetune_iter=2, **QUICK),
        bt.DBNClassifier((16,), n_finetune_iter=6, finetune_learning_rate=0.1, **QUICK),
        bt.DBMClassifier((16, 8), n_finetune_iter=8, finetune_learning_rate=0.1, **QUICK),
    ],
    expected_failed_checks=lambda _: dict.fromkeys(
        [f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")],
        "It reorders the rows, which changes the batches. test_weights.py keeps their order.",
    ),
)
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("engine", ["fused", "dense"])
@pytest.mark.parametrize("algorithm", ["cd", "pcd", "fpcd"])
@pytest.mark.parametrize("n_rows", [1, 9, 13, 20])
def test_the_gradient_is_balanced_for_every_row_count(n_rows, algorithm, engine):
    # With all rows alike and a model that is sure of them, the true gradient is 0.
    X = np.tile([1.0, 0, 1, 1], (n_rows, 1))
    options = {"batch_size": 10, "weight_decay": 0, "algorithm": algorithm, "engine": engine}
    rbm = tiny.random_model(bt.RBM, (4, 3), scale=0.1, **options)
    rbm.intercept_visible_ = 60 * (X[0] - 0.5)
    before = rbm.components_.copy()
    np.testing.assert_allclose(rbm.partial_fit(X).partial_fit(X).components_, before, atol=1e-6)
    fitted = bt.RBM(3, **options).fit(rbm.prepare(tiny.patterns(n_rows)))
    assert np.isfinite(fitted.components_).all()


@quiet
@pytest.mark.parametrize("algorithm", ["cd", "pcd", "fpcd"])
def test_partial_fit_batches_as_fit_does(algorithm):
    X, options = tiny.patterns(100), {"algorithm": algorithm, "random_state": 0}
    streamed = bt.RBM(6, **options)
    assert streamed.partial_fit(X) is streamed
    np.testing.assert_array_equal(
        streamed.components_, bt.RBM(6, n_iter=1, **options).fit(X).components_
    )
    assert len(pickle.loads(pickle.dumps(streamed)).partial_fit(X).history_) == 2


@pytest.mark.parametrize("algorithm", ["cd", "pcd"])
@pytest.mark.parametrize("chunk", [1, 7, 100])
def test_partial_fit_learns_from_chunks_of_any_size(chunk, algorithm):
    X, rbm = tiny.patterns(2000), bt.RBM(8, algorithm=algorithm, random_state=0)
    for start in range(0, min(2000, 300 * chunk), chunk):
        rbm.partial_fit(X[start : start + chunk])
    assert rbm.reconstruction_error(X) < 0.6 * X.var(0).mean()


@quiet
@pytest.mark.parametrize(
    "form",
    [sparse.csr_matrix, sparse.coo_array, np.uint8, np.bool_, np.int64, pd.DataFrame, list],
    ids=lambda form: form.__name__,
)
def test_every_form_of_input_gives_the_same_model(form):
    X = tiny.patterns(60)
    expected, got = (bt.DBN((5, 3), random_state=0).fit(data) for data in (X, form(X)))
    np.testing.assert_allclose(got.transform(form(X)), expected.transform(X), atol=1e-6)


@pytest.mark.parametrize(("factor", "span"), [(255, "0 to 255"), (-1, "-1 to")])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_values_out_of_range_name_the_range_and_the_fix(factor, span, form):
    X = tiny.patterns(40) * factor + 0.0
    with pytest.raises(bt.InputError, match=f"{span if form is np.asarray else factor}.*clip"):
        bt.RBM().fit(form(X))
    data = form(X.copy())
    clipped = bt.RBM(out_of_range="clip").prepare(data)
    np.testing.assert_array_equal(clipped.dense(), X.clip(0, 1))
    assert abs(data).max() == abs(factor)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n_components": 0}, "n_components is 0. Use a whole number from 1"),
        ({"n_components": 10**9}, "above the limit.*BOLTZTUNE_MAX_WEIGHTS"),
        ({"n_components": (5, 3)}, "2 values.*1 layer"),
        ({"learning_rate": [0.1, 0.2]}, "learning_rate_schedule"),
        ({"learning_rate": float("nan")}, "learning_rate is nan"),
        ({"momentum": 1}, "from 0 to below 1"),
        ({"algorithm": "CD"}, "'cd', 'pcd', 'fpcd'"),
        ({"learning_rate_schedule": [0.1]}, "one rate for each epoch"),
        ({"learning_rate_schedule": "cosine"}, "'constant', 'linear', 'late'"),
        ({"visible": "poisson"}, "categorical:NAME"),
        ({"visible": ["gaussian"]}, "1 unit types.*12 columns"),
        ({"visible": "gaussian", "engine": "fused"}, 'engine="auto"'),
        ({"device": "gpu"}, '"cuda"'),
        ({"device": "cuda:99"}, "GPU"),
        ({"random_state": -1}, "random_state .* is -1"),
    ],
)
def test_bad_parameters_say_what_is_valid(parameters, message):
    with pytest.raises(bt.InputError, match=message):
        bt.RBM(**parameters).fit(tiny.patterns(10))


def test_divergence_names_the_epoch_and_keeps_the_old_model():
    X = np.random.default_rng(0).normal(size=(200, 1)) * [1, 2, 3]
    rbm = bt.RBM(5, visible="gaussian", n_iter=30, random_state=0).fit(X)
    before = rbm.reconstruct(X)
    with pytest.raises(bt.InputError, match=r"diverged in epoch 1 .*Lower learning_rate"):
        rbm.set_params(learning_rate=1000).fit(X + 5)
    np.testing.assert_array_equal(rbm.reconstruct(X), before)
    with pytest.raises(bt.InputError, match="diverged in epoch"):
        bt.RBM(5, weight_decay=50).fit(tiny.patterns(400))


@pytest.mark.parametrize("case", ["constant columns", "very sparse", "wide"])
def test_degenerate_data_gives_useful_features(case):
    X = tiny.patterns(12, 3000) if case == "wide" else tiny.patterns(300)
    if case == "constant columns":
        X[:, :2] = [0, 1]
    if case == "very sparse":
        X = np.hstack([X, np.random.default_rng(0).random((300, 2000)) < 2e-4])
    with warnings.catch_warnings(action="error"):
        rbm = bt.RBM(16, n_iter=30, random_state=0).fit(X)
    assert rbm.reconstruction_error(X) < 0.6 * X.var(0).mean()


def test_poor_models_are_pointed_out():
    X = tiny.patterns(200)
    with pytest.warns(bt.BoltztuneWarning, match="no better than the baseline"):
        bt.RBM(weight_decay=0.9, random_state=0).fit(X)
    with pytest.warns(bt.BoltztuneWarning, match="saturated"):
        bt.RBM(learning_rate=500, centering=False, random_state=0).fit(X)


@pytest.mark.parametrize("engine", ["fused", "dense"])
def test_history_holds_the_measures_of_each_epoch(engine):
    X, valid, seen = tiny.patterns(100), tiny.patterns(30, seed=1), []

    def on_epoch(layer, epoch, snapshot):
        model = snapshot()
        errors = model.reconstruction_error(X), model.reconstruction_error(valid)
        seen.append(
            (layer, epoch, *errors, model.score_samples(X[np.arange(32) * 100 // 32]).mean())
        )

    rbm = bt.RBM(6, learning_rate=0.4, n_iter=8, monitor=True, engine=engine, random_state=0)
    rbm.set_params(learning_rate_schedule="late").fit(X, X_valid=valid, on_epoch=on_epoch)
    columns = ["layer", "epoch", "train_error", "validation_error", "pseudo_likelihood"]
    np.testing.assert_allclose(rbm.history_[columns], seen, rtol=1e-4)
    np.testing.assert_allclose(rbm.history_.learning_rate, [0.4] * 5 + [0.3, 0.2, 0.1])


@quiet
@pytest.mark.parametrize(("schedule", "kept"), [("linear", 0.8 * 0.9), ([None, 0.0], 0.8 * 0.8)])
def test_decay_falls_with_a_named_schedule_only(schedule, kept):
    X, options = tiny.patterns(20), {"learning_rate": 0, "momentum": 0, "random_state": 0}
    start = bt.RBM(n_iter=0, **options).fit(X).components_
    rbm = bt.RBM(n_iter=2, weight_decay=0.2, learning_rate_schedule=schedule, **options).fit(X)
    np.testing.assert_allclose(rbm.components_, kept * start, rtol=1e-5)


def test_early_stopping_keeps_the_best_epoch():
    X, valid = tiny.patterns(100), tiny.patterns(30, seed=1)
    options = {"learning_rate": 1.0, "n_iter": 500, "early_stopping": True, "random_state": 0}
    rbm = bt.RBM(3, **options).fit(X, X_valid=valid)
    errors = rbm.history_.validation_error
    assert len(errors) == errors.argmin() + 1 + rbm.n_iter_no_change < 500
    assert rbm.reconstruction_error(valid) == pytest.approx(errors.min(), rel=1e-4)
    assert len(bt.RBM(3, **options).fit(X).history_) < 500


def test_seeds_hold_and_leave_the_global_state_alone():
    X, state = tiny.patterns(200), pickle.dumps(np.random.get_state())  # noqa: NPY002
    first, again, other, unseeded = (bt.RBM(random_state=x).fit(X) for x in (1, 1, 2, None))
    np.testing.assert_array_equal(first.components_, again.components_)
    assert not np.allclose(first.components_, other.components_)
    assert not np.allclose(first.components_, unseeded.components_)
    assert pickle.dumps(np.random.get_state()) == state  # noqa: NPY002


def test_partial_fit_goes_on_from_edited_parameters():
    X = np.random.default_rng(0).random((40, 6)) < 0.5
    model = bt.RBM(5, learning_rate=1e-6, random_state=0).partial_fit(X)
    model.intercept_hidden_[:] = 9
    np.testing.assert_allclose(model.partial_fit(X[:2]).intercept_hidden_, 9, atol=1e-3)
