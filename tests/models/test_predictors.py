"""RBMClassifier and RBMRegressor, on rows whose true conditionals are known."""

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.datasets import load_digits
from sklearn.linear_model import Ridge
from sklearn.utils.estimator_checks import parametrize_with_checks

import boltztune as bt


def people(n_rows, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"x": rng.normal(size=n_rows), "town": rng.choice(["a", "b", "c"], n_rows)}
    )
    frame["z"] = rng.normal(size=n_rows)
    mean = (2 * frame["x"] + frame["town"].map({"a": -1, "b": 0, "c": 1})).to_numpy(float)
    return frame, mean, rng


@pytest.fixture(scope="module")
def regressor():
    frame, mean, rng = people(1500, 0)
    y = np.where(rng.random(1500) < 0.2, np.nan, mean + rng.normal(0, 0.5, 1500))
    return bt.RBMRegressor(random_state=0).fit(frame.mask(rng.random(frame.shape) < 0.1), y)


def test_probabilities_are_the_true_ones():
    frame, mean, rng = people(2000, 0)
    y = np.where(rng.logistic(size=2000) < mean, "yes", "no").astype(object)
    y[::4] = None
    model = bt.RBMClassifier(random_state=0).fit(frame.mask(rng.random(frame.shape) < 0.1), y)
    later, mean, _ = people(500, 1)
    assert model.classes_.tolist() == ["no", "yes"]
    assert np.abs(model.predict_proba(later)[:, 1] - special.expit(mean)).mean() < 0.05


def test_deviations_cover_and_grow_with_gaps(regressor):
    later, mean, rng = people(2000, 1)
    y = mean + rng.normal(0, 0.5, 2000)
    for rows, truth in (later, 0.5), (later.assign(x=np.nan), 4.25**0.5):
        values, deviations = regressor.predict(rows, return_std=True)
        assert deviations.mean() == pytest.approx(truth, rel=0.12)
        assert 0.91 < np.mean(np.abs(values - y) < 1.96 * deviations) < 0.98


def test_a_saved_model_answers_alike(regressor, tmp_path):
    later = people(20, 1)[0].assign(z=np.nan)
    regressor.save(tmp_path / "model")
    loaded = bt.load(tmp_path / "model")
    assert type(loaded) is bt.RBMRegressor
    np.testing.assert_array_equal(loaded.predict(later), regressor.predict(later))
    with pytest.raises(bt.InputError, match="only predicts"):
        bt.score_rows(loaded, later)


def test_grey_images_are_classified():
    X, y = load_digits(return_X_y=True)
    model = bt.RBMClassifier(n_models=1, random_state=0).fit(X[::2], y[::2])
    assert model.score(X[1::2], y[1::2]) > 0.9


@pytest.mark.parametrize("engine", ["fused", "dense"])
def test_a_weighted_label_counts_for_more_against_the_penalty(engine):
    frame, _, _ = people(300, 0)
    bits, y = (frame[["x", "z"]] > 0).astype(int), frame["x"] > 0
    settings = {"l2_penalty": 60, "n_iter": 2, "n_models": 1, "engine": engine, "random_state": 0}
    light, heavy = (
        bt.RBMClassifier(8, label_weight=x, **settings)
        .fit(bits, y)
        .predict_proba(bits)
        .max(1)
        .mean()
        for x in (1, 10)
    )
    assert heavy > light + 0.05


@pytest.mark.parametrize(
    ("y", "message"), [(["a", "b"], "must hold numbers"), ([None] * 2, "No row")]
)
def test_a_regressor_refuses_other_labels(y, message):
    with pytest.raises(bt.InputError, match=message):
        bt.RBMRegressor().fit([[0], [1]], y)


def test_the_search_beats_the_baseline_and_rivals_share_its_rows(tmp_path):
    frame, mean, rng = people(300, 0)
    y = mean + rng.normal(0, 0.5, 300)
    result = bt.tune(bt.RBMRegressor(), frame, y, n_trials=3, test=0.2, out=tmp_path)
    assert result.objective == "prediction"
    assert result.test_score < result.baseline_test / 8
    np.testing.assert_array_equal(
        bt.load(tmp_path).predict(frame), result.best_model.predict(frame)
    )
    kinds = ["rbm-regressor", (Ridge(), {"alpha": bt.Float(0.1, 10)})]
    settings = {"optimizers": "random", "objective": "prediction", "runs": 1, "n_trials": 2}
    results = bt.compare((frame[["x", "z"]], y), kinds=kinds, n_jobs=1, **settings).results
    assert results["baseline_test"].nunique() == 1
    assert (results["test_score"] < results["baseline_test"] / 2).all()


SMALL = {"n_components": 8, "n_iter": 1, "n_models": 1}


@pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning")
@parametrize_with_checks([bt.RBMClassifier(**SMALL), bt.RBMRegressor(**SMALL)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)
