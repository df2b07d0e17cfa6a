"""Validation and test rows are read as the training rows are, and test rows steer nothing."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file, load_digits

import boltztune as bt
from boltztune.search.objectives import LogLikelihood

pytestmark = pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning")
X, Y = (array[:300] for array in load_digits(return_X_y=True))
X = X / 16
QUICK = {"space": {"n_components": bt.Int(8, 16)}, "n_trials": 3, "n_jobs": 1}


def classifier():
    return bt.DBNClassifier((16,), n_iter=2, n_finetune_iter=10, finetune_learning_rate=0.03)


def test_labels_in_a_column_score_as_flat_ones():
    flat, column = (bt.tune(classifier(), X, y, **QUICK) for y in (Y, Y[:, None]))
    assert column.validation_score == flat.validation_score > 0.5


def test_the_training_rows_cannot_be_the_test_rows():
    with pytest.raises(bt.InputError, match="test rows are the training rows"):
        bt.tune(bt.RBM(), X, test=X.copy(), **QUICK)


def test_columns_go_by_their_names():
    frame = pd.DataFrame(X).add_prefix("p")
    train, test = frame[:200], frame[200:]
    turned = test.iloc[:, ::-1]
    straight, other = (bt.tune(bt.RBM(), train, test=rows, **QUICK) for rows in (test, turned))
    assert other.test_score == straight.test_score
    model = straight.best_model
    with pytest.raises(bt.InputError, match="names or their order"):
        model.transform(model.prepare(turned))
    with pytest.raises(bt.InputError, match="names or their order"):
        bt.RBM().fit(train, X_valid=turned)


def test_a_failure_on_the_test_rows_does_not_change_the_winner():
    failures = iter([True])

    def scorer(model, rows):
        if len(rows) == 100 and next(failures, False):
            raise OverflowError
        return model.score(rows)

    with pytest.raises(bt.InputError, match="cannot be scored on the test rows"):
        bt.tune(bt.RBM(), X[:200], test=X[200:], objective=scorer, **QUICK)


def test_compare_counts_a_test_files_columns_as_in_training(tmp_path):
    bits = np.c_[np.arange(300) < 50, X > 0.5]  # index 0 occurs in the training file only
    train, test = str(tmp_path / "a.svm"), str(tmp_path / "b.svm")
    dump_svmlight_file(bits[:200].astype(int), Y[:200], train)
    dump_svmlight_file(bits[200:].astype(int), Y[200:], test)
    scores = [
        bt.compare(train, test=rows, optimizers="random", runs=1, **QUICK).results["test_score"][0]
        for rows in (test, bt.read_table(test, first_index=0))
    ]
    assert scores[0] == scores[1]


def test_labels_match_in_any_letter_case(tmp_path):
    def score(train_words, test_words):
        names = np.r_[np.resize(train_words, (200, 2)), np.resize(test_words, (100, 2))]
        frame = pd.DataFrame(X).add_prefix("p").assign(y=names[np.arange(300), (Y > 4) * 1])
        frame[:200].to_csv(tmp_path / "a.csv", index=False)
        frame[200:].to_csv(tmp_path / "b.csv", index=False)
        files = {"data": tmp_path / "a.csv", "test": tmp_path / "b.csv", "label": "y"}
        study = bt.compare(**files, objective="accuracy", optimizers="random", runs=1, **QUICK)
        return study.results["test_score"][0]

    clean = ["high", "low"]
    assert score([*clean, *clean, "High", "LOW"], ["HIGH", "Low"]) == score(clean, clean)
    with pytest.raises(bt.InputError, match="None of the test rows' labels"):
        score(clean, ["big", "small"])


def test_a_label_means_one_optimizer_in_a_folder(tmp_path):
    bt.compare({"a": X}, optimizers={"mine": "random"}, runs=1, out=tmp_path, **QUICK)
    with pytest.raises(bt.InputError, match="made with mine"):
        bt.compare({"b": X[:99]}, optimizers={"mine": "pso"}, runs=1, out=tmp_path, **QUICK)


def test_going_on_after_an_upgrade_brings_a_warning(tmp_path, monkeypatch):
    bt.compare(X, optimizers="random", runs=1, out=tmp_path, **QUICK)
    monkeypatch.setattr("boltztune.results.store.__version__", "99")
    with pytest.warns(bt.BoltztuneWarning, match="was begun with"):
        bt.compare(X, optimizers="random", runs=2, out=tmp_path, **QUICK)


def test_a_report_does_not_replace_a_users_table(tmp_path):
    (own := tmp_path / "tables" / "scores.csv").parent.mkdir()
    own.write_text("mine")
    with pytest.raises(bt.InputError, match=r"in the way.*search is stored"):
        bt.tune(bt.RBM(), X, out=tmp_path, **QUICK)
    assert own.read_text() == "mine"


def test_a_value_that_the_default_space_overrules_is_pointed_out():
    with pytest.warns(bt.BoltztuneWarning, match="searches n_components"):
        bt.tune(bt.RBM(8), X, n_trials=1)


def test_a_fooled_quick_likelihood_does_not_choose_the_winner(monkeypatch):
    honest = LogLikelihood.score

    def fooled(self, model, part, *, thorough=False):
        score = honest(self, model, part, thorough=thorough)
        return score if thorough else -score

    monkeypatch.setattr(LogLikelihood, "score", fooled)
    space = {"learning_rate": bt.Float(1e-5, 0.05, log=True)}
    trials = (result := bt.tune(bt.RBM(8), X > 0.5, space=space, objective="likelihood")).trials
    winner = trials[trials["learning_rate"] == result.best_params["learning_rate"]]
    assert winner["score"].min() <= trials["score"][0] < trials["score"].nlargest(4).min()
