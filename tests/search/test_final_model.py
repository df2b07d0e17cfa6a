"""What becomes of the winner: a table's becomes an ensemble, and one by ptt is checked."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import boltztune as bt
from boltztune.search.evaluator import Evaluator


def table(n_rows=150):
    rng = np.random.default_rng(0)
    size = rng.normal(size=(n_rows, 1))
    return pd.DataFrame(size + rng.normal(0, 0.5, (n_rows, 3)), columns=list("abc")).round(2)


GAPPED = table()[:20].assign(a=np.nan)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("ensemble")


@pytest.fixture(scope="module")
def tuned(folder):
    return bt.tune(bt.RBM(), table(), n_trials=5, out=folder).best_model


def filled(model):
    return model.impute(GAPPED, rounded=False)["a"].to_numpy()


def test_best_params_rebuild_a_model_like_the_winner():
    found = bt.tune(bt.RBM(), table(), n_trials=5)
    assert found.best_params["n_models"] == found.best_model.n_models == 3
    seed = found.best_model.random_state
    for model in bt.RBM(**found.best_params, random_state=seed), clone(found.best_model):
        # The rows come in another order, and the fills have a deviation of 1.
        assert filled(model.fit(table())) == pytest.approx(filled(found.best_model), abs=0.1)


def test_the_members_are_saved_and_can_be_trained_again(tuned, folder):
    assert (filled(bt.load(folder)) == filled(tuned)).all()
    (folder / "model.safetensors").unlink()
    again = bt.tune(bt.RBM(), table(), n_trials=5, out=folder).best_model
    assert (filled(again) == filled(tuned)).all()


def test_the_ensemble_ends_before_a_member_that_fails(monkeypatch):
    fit = Evaluator.fit_for

    def failing(evaluator, request):
        if (request.stage, request.part) == ("final", 2):
            raise FloatingPointError
        return fit(evaluator, request)

    monkeypatch.setattr(Evaluator, "fit_for", failing)
    found = bt.tune(bt.RBM(), table(), n_trials=5, n_jobs=1)
    assert found.best_params["n_models"] == found.best_model.n_models == 2


def test_a_fixed_penalty_keeps_the_first_guess_and_the_ensemble_of_a_table():
    usual = bt.tune(bt.RBM(), table(), n_trials=1).trials.iloc[0]
    found = bt.tune(bt.RBM(l2_penalty=3), table(), n_trials=2)
    names = ["n_components", "n_iter", "learning_rate"]
    assert found.trials.iloc[0][names].tolist() == usual[names].tolist()
    assert found.best_model.l2_penalty == 3
    assert found.best_model.n_models == 2


def test_a_given_space_makes_one_machine():
    space = {"l2_penalty": bt.Float(1, 10), "n_iter": bt.Int(1, 2)}
    result = bt.tune(bt.RBM(8, visible="binned"), table(), space=space, n_trials=3)
    assert result.best_model.n_models == 1


BITS = np.repeat(np.eye(3, dtype=np.uint8), 4, axis=1)[np.arange(150) % 3]
PTT = bt.RBM(6, algorithm="ptt", batch_size=30, n_iter=40)


def tune_ptt():
    space = {"learning_rate": bt.Float(0.4, 0.5)}
    return bt.tune(PTT, BITS, space=space, objective="likelihood", n_trials=1, test=0.2)


def test_a_final_training_that_went_astray_is_replaced(monkeypatch):
    fit = Evaluator.fit_for

    def spoiling(evaluator, request):
        model = fit(evaluator, request)
        if request.stage == "final":
            model.intercept_visible_ = model.intercept_visible_ + 8
        return model

    monkeypatch.setattr(Evaluator, "fit_for", spoiling)
    with pytest.warns(bt.BoltztuneWarning) as caught:
        found = tune_ptt()
    assert any("ended worse than its trial" in str(x.message) for x in caught)
    assert found.test_score > found.baseline_test


@pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning")
@pytest.mark.parametrize(("n_columns", "is_exact"), [(8, True), (24, False)])
def test_a_test_likelihood_says_how_precise_it_is(tmp_path, capsys, n_columns, is_exact):
    X = np.random.default_rng(0).random((100, n_columns)) < 0.3
    space = {"n_components": 24, "n_iter": 1, "momentum": bt.Float(0, 0.5)}
    settings = {"n_trials": 1, "test": 0.2, "out": tmp_path, "verbose": True}
    bt.tune(bt.RBM(), X, space=space, objective="likelihood", **settings)
    for text in capsys.readouterr().err, (tmp_path / "report.html").read_text():
        assert ("test likelihood is exact" in text) == is_exact
        assert ("an estimate, with a standard error of" in text) != is_exact
