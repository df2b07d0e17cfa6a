"""Binned units under every model, engine and search."""

import numpy as np
import pandas as pd
import pytest

import boltztune as bt
from boltztune.search import one_search

pytestmark = pytest.mark.filterwarnings("ignore:The model reconstructs")


def skewed(n_rows, seed=0):
    """Two numbers that follow each other on a log scale, and a word that follows them."""
    rng = np.random.default_rng(seed)
    size = rng.normal(size=n_rows)
    length, weight = np.exp(size + rng.normal(0, 0.15, (2, n_rows))).round(3)
    return pd.DataFrame({"length": length, "weight": weight, "kind": np.where(size > 0, "a", "b")})


TRAIN, TEST = skewed(400), skewed(200, seed=1)


def explained_share(model):
    """Of the variance of the log weights, which a model of independent columns leaves whole."""
    filled = model.impute(TEST.assign(weight=np.nan), n_sweeps=30, random_state=0)
    real = np.log(TEST["weight"])
    return 1 - np.mean((np.log(filled["weight"]) - real) ** 2) / real.var()


@pytest.mark.parametrize(
    "model",
    [
        bt.RBM(16, n_iter=3),
        bt.RBM(16, n_iter=3, engine="dense"),
        bt.RBM(16, algorithm="pcd", n_iter=60),
        bt.DBN((16, 8), n_iter=5),
        bt.DBM((16, 8), n_iter=60),
    ],
    ids=repr,
)
def test_a_model_learns_and_opens_again(model, tmp_path):
    model.set_params(visible="binned", random_state=0).fit(TRAIN).save(tmp_path / "model")
    opened = bt.load(tmp_path / "model")
    assert explained_share(opened) == explained_share(model) > 0.5
    pd.testing.assert_frame_equal(*(x.sample(5, random_state=0) for x in (model, opened)))


@pytest.mark.parametrize("make", [bt.DBNClassifier, bt.DBMClassifier])
def test_a_classifier_reads_them(make):
    model = make((16,), visible="binned", n_iter=3, random_state=0)
    model.fit(TRAIN.drop(columns="kind"), TRAIN["kind"])
    assert model.score(TEST.drop(columns="kind"), TEST["kind"]) > 0.85


def test_their_likelihood_beats_bell_curves_on_skewed_numbers():
    binned = bt.RBM(10, random_state=0).fit(TRAIN).log_likelihood(TEST).value
    plain = bt.TableEncoder().fit(TRAIN)
    model = bt.RBM(10, visible=plain.visible_, random_state=0).fit(plain.transform(TRAIN))
    bells = model.log_likelihood(plain.transform(TEST)).value
    assert binned > bells + 1


@pytest.mark.parametrize(
    ("model", "objective"),
    [(bt.RBM(), "imputation"), (bt.RBM(), "pseudo-likelihood"), (bt.DBM((16, 8)), "imputation")],
)
def test_tune_chooses_them_and_says_so(model, objective):
    result = bt.tune(model, TRAIN[:120], objective=objective, n_trials=1, random_state=0)
    assert result.best_params["visible"] == "binned"
    assert explained_share(result.best_model) > 0.3


def test_the_final_model_of_a_subsets_search_takes_fewer_epochs(monkeypatch):
    monkeypatch.setattr(one_search, "_MOST_TRAINING_ROWS", 6500)
    result = bt.tune(bt.RBM(), skewed(40_000), n_trials=1, random_state=0)
    assert result.best_params["n_iter"] == result.best_model.n_iter < result.trials["n_iter"][0]
    assert explained_share(result.best_model) > 0.9
