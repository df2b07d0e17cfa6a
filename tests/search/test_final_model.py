"""What becomes of the winner: a table's gains companions, and one by ptt is checked."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import boltztune as bt
from boltztune.search.bench import Bench
from boltztune.search.trainable import _Boltzmann


def table(n_rows=150):
    rng = np.random.default_rng(0)
    size = rng.normal(size=(n_rows, 1))
    return pd.DataFrame(size + rng.normal(0, 0.5, (n_rows, 3)), columns=list("abc")).round(2)


GAPPED = table()[:20].assign(a=np.nan)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("companions")


@pytest.fixture(scope="module")
def tuned(folder):
    return bt.tune(bt.RBM(), table(), n_trials=5, out=folder).best_model


def machine(model, layer):
    alone = bt.RBM(**model.get_params())
    network = replace(model.fitted_.network, layers=[layer])
    alone.fitted_ = replace(model.fitted_, network=network, companions=())
    return alone


def filled(model):
    return model.impute(GAPPED, rounded=False)["a"].to_numpy()


def test_a_lone_gap_gets_the_mean_of_the_machines_exact_answers(tuned):
    layers = [*tuned.fitted_.network.layers, *tuned.fitted_.companions]
    answers = [filled(machine(tuned, layer)) for layer in layers]
    assert len(answers) == 3
    assert abs(answers[0] - answers[1]).max() > 1e-3
    assert filled(tuned) == pytest.approx(np.mean(answers, axis=0), abs=1e-4)


def test_companions_are_saved_and_can_be_trained_again(tuned, folder):
    assert (filled(bt.load(folder)) == filled(tuned)).all()
    (folder / "model.safetensors").unlink()
    again = bt.tune(bt.RBM(), table(), n_trials=5, out=folder).best_model
    assert (filled(again) == filled(tuned)).all()


def test_companions_end_when_a_weight_changes(tuned, tmp_path):
    tuned.save(tmp_path / "model")
    model = bt.load(tmp_path / "model")
    model.components_ = 0.5 * model.components_
    assert (filled(model) == filled(machine(model, model.fitted_.network.layers[0]))).all()


def test_a_companion_that_fails_is_left_out(tuned, monkeypatch):
    fit, orders = Bench.fit_companion, []

    def failing_at_first(bench, order):
        orders.append(order)
        if len(orders) == 1:
            raise FloatingPointError
        return fit(bench, order)

    monkeypatch.setattr(Bench, "fit_companion", failing_at_first)
    (kept,) = bt.tune(bt.RBM(), table(), n_trials=5, n_jobs=1).best_model.fitted_.companions
    assert np.array_equal(kept.weights, tuned.fitted_.companions[1].weights)


def test_a_fixed_penalty_keeps_the_first_guess_and_the_companions_of_a_table():
    usual = bt.tune(bt.RBM(), table(), n_trials=1).trials.iloc[0]
    found = bt.tune(bt.RBM(l2_penalty=3), table(), n_trials=2)
    names = ["n_components", "n_iter", "learning_rate"]
    assert found.trials.iloc[0][names].tolist() == usual[names].tolist()
    assert found.best_model.l2_penalty == 3
    assert len(found.best_model.fitted_.companions) == 1


def test_a_given_space_makes_one_machine():
    space = {"l2_penalty": bt.Float(1, 10), "n_iter": bt.Int(1, 2)}
    result = bt.tune(bt.RBM(8, visible="binned"), table(), space=space, n_trials=3)
    assert result.best_model.fitted_.companions == ()


BITS = np.repeat(np.eye(3, dtype=np.uint8), 4, axis=1)[np.arange(150) % 3]
PTT = bt.RBM(6, algorithm="ptt", batch_size=30, n_iter=40)


def spoiled(fit):
    def spoiling(*arguments, **options):
        model = fit(*arguments, **options)
        model.intercept_visible_ = model.intercept_visible_ + 8
        return model

    return spoiling


def tune_ptt():
    space = {"learning_rate": bt.Float(0.4, 0.5)}
    return bt.tune(PTT, BITS, space=space, objective="likelihood", n_trials=1, test=0.2)


@pytest.mark.parametrize("is_fresh_spoiled", [False, True])
def test_a_final_training_that_went_astray_is_replaced(monkeypatch, is_fresh_spoiled):
    monkeypatch.setattr(Bench, "fit_final", spoiled(Bench.fit_final))
    if is_fresh_spoiled:
        monkeypatch.setattr(_Boltzmann, "fit_with_curves", spoiled(_Boltzmann.fit_with_curves))
    with pytest.warns(bt.BoltztuneWarning, match="ended worse than its trial"):
        result = tune_ptt()
    assert result.test_score > result.baseline_test
    assert result.validation_score > result.baseline_validation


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
