import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, load_iris
from sklearn.model_selection import train_test_split

import boltztune as bt
from boltztune.training.adam import Adam
from boltztune.training.backprop import FeedForward, unroll
from tests.models import tiny

KINDS = pytest.mark.parametrize("kind", [bt.DBNClassifier, bt.DBMClassifier])
pytestmark = pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning")


@pytest.mark.parametrize("dropout", [False, True])
@pytest.mark.parametrize("mean_field", [False, True])
@pytest.mark.parametrize("hidden", [(4,), (4, 3), (4, 3, 2)])
def test_backpropagation_matches_finite_differences(hidden, mean_field, dropout):
    rng, sizes = np.random.default_rng(0), (5, *hidden, 3)
    weights = [rng.normal(size=shape) for shape in itertools.pairwise(sizes)]
    biases = [rng.normal(size=size) for size in sizes[1:]]
    network = FeedForward(weights, biases, unroll(len(hidden), mean_field=mean_field))
    X, y = rng.random((7, 5)), rng.integers(0, 3, 7)
    masks = [(rng.random((7, size)) > 0.3) / 0.7 for size in hidden] if dropout else None

    for array, gradient in zip(weights + biases, network.gradients(X, y, masks), strict=True):
        for place in np.ndindex(array.shape):
            losses = []
            for shift in (1e-6, -2e-6, 1e-6):
                array[place] += shift
                losses.append(-np.log(network.probabilities(X, masks)[np.arange(7), y]).mean())
            assert gradient[place] == pytest.approx((losses[0] - losses[1]) / 2e-6, abs=1e-7)


def test_adam_follows_its_published_recurrence():
    x, expected, first, second = np.ones(3), np.ones(3), 0, 0
    adam = Adam([x])
    for t, gradient in enumerate(np.random.default_rng(0).normal(size=(20, 3)), 1):
        first, second = 0.9 * first + 0.1 * gradient, 0.999 * second + 0.001 * gradient**2
        expected -= 0.01 * first / (1 - 0.9**t) / (np.sqrt(second / (1 - 0.999**t)) + 1e-8)
        adam.step([gradient.copy()], 0.01)
    np.testing.assert_allclose(x, expected)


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
        ([3, 7], np.nan),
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
