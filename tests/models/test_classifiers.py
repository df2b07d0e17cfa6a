import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, load_iris
from sklearn.model_selection import train_test_split

import boltztune as bt
from tests.models import tiny

KINDS = pytest.mark.parametrize("kind", [bt.DBNClassifier, bt.DBMClassifier])
pytestmark = pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning")


@KINDS
@pytest.mark.parametrize("load", [load_digits, load_iris])
def test_default_settings_are_far_above_the_majority_class(kind, load):
    X, y = load(return_X_y=True)
    X, y = (X - X.min(0)) / np.maximum(np.ptp(X, axis=0), 1), np.char.add("class ", y.astype(str))
    X, X_test, y, y_test = train_test_split(X, y, stratify=y, random_state=0)
    model = kind(random_state=0).fit(X, y)
    assert model.score(X_test, y_test) > 0.85
    assert list(model.classes_) == sorted(set(y))
    np.testing.assert_allclose(model.predict_proba(X_test).sum(1), 1)


@pytest.mark.parametrize(
    ("classes", "blank"),
    [
        (["a", "b"], None),
        (["a", "b"], np.nan),
        (["a", "b"], -1),
        ([3, 7], np.nan),
        ([3.0, 7.0], pd.NA),
        ([3, 7], -1),
        ([False, True], None),
    ],
)
def test_unlabelled_rows_take_part_in_pretraining_only(classes, blank):
    X = tiny.patterns(300)
    truth = [classes[int(bit)] for bit in X[:, 3]]
    options = {"n_components": (8,), "random_state": 0}
    model = bt.DBNClassifier(**options, unlabelled=-1).fit(X, truth[:60] + [blank] * 240)
    assert list(model.classes_) == classes
    assert model.score(X, truth) > 0.9
    np.testing.assert_array_equal(model.stack_.transform(X), bt.DBN(**options).fit_transform(X))


def test_score_weighs_each_row_and_wants_a_weight_for_each():
    X, y = [[0, 1], [1, 0], [1, 0]], ["a", "b", None]
    model = bt.DBNClassifier((4,), random_state=0).fit(X, y)
    assert model.score(X, ["a", "a", None], sample_weight=[3, 1, 5]) == 0.75
    for weights in [1, 1], [1, 1, 1, 1], [1, -1, 1]:
        with pytest.raises(bt.InputError, match="sample_weight"):
            model.score(X, y, sample_weight=weights)


@KINDS
def test_gaps_real_values_and_given_validation_rows(kind):
    X, y = load_iris(return_X_y=True)
    X[::7, 2] = np.nan
    y = pd.Series(pd.Categorical.from_codes(y, ["x", "y", "z"]))
    model = kind((16, 8), visible="gaussian", random_state=0)
    model.fit(X[::2], y[::2], X_valid=X[1::2], y_valid=y[1::2])
    accuracy = model.score(X[1::2], y[1::2])
    assert accuracy > 0.85
    assert np.isclose(model.history_.query("layer == -1").validation_error, 1 - accuracy).any()


@KINDS
def test_both_engines_learn_under_both_kinds_of_noise(kind):
    X, y = load_digits(return_X_y=True)
    noise = {"input_noise": 0.1, "adversarial_noise": 0.05, "n_finetune_iter": 8}
    for engine in ("fused", "dense"):
        model = kind((48, 32), n_iter=3, engine=engine, random_state=0, **noise)
        assert model.fit(X[::2] / 16, y[::2]).score(X[1::2] / 16, y[1::2]) > 0.85


def test_adversarial_noise_makes_the_decision_rest_on_the_robust_column():
    """Both columns tell the class, but the second by a margin that the noise can cross."""
    y = np.arange(400) % 2
    X = np.column_stack([0.1 + 0.8 * y, 0.45 + 0.1 * y])
    X[:40, 0] = 1 - X[:40, 0]
    contradictions = [[0.9, 0.45], [0.1, 0.55]]
    options = {"n_iter": 0, "dropout": 0, "finetune_learning_rate": 0.05, "random_state": 0}
    for noise, expected in (0, [0, 1]), (0.15, [1, 0]):
        model = bt.DBNClassifier((8,), adversarial_noise=noise, **options).fit(X, y)
        assert model.predict(contradictions).tolist() == expected
