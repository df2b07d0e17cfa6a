import numpy as np
import pandas as pd
import pytest

import boltztune as bt
from boltztune.search.data.given_rows import as_table
from boltztune.search.data.hidden_cells import HiddenCells
from boltztune.search.data.splitter import Splitter
from tests.search.helpers import SMALL_SPACE, noisy_prototypes


@pytest.mark.parametrize(
    ("estimator", "objective"),
    [
        (bt.RBM(), "pseudo-likelihood"),
        (bt.RBM(), "likelihood"),
        (bt.DBN(n_components=(4, 4)), "likelihood"),
    ],
)
def test_likelihoods_beat_independent_columns(bits, estimator, objective):
    train, valid = bits[:150], bits[150:]
    space = SMALL_SPACE | {"n_components": bt.Int(3, 6), "n_iter": 30}
    result = bt.tune(
        estimator, train, validation=valid, objective=objective, space=space, n_trials=4
    )
    means = train.mean(0)
    independent = np.log(np.where(valid, means, 1 - means)).sum(1).mean()
    assert result.greater_is_better
    assert result.baseline_validation == pytest.approx(independent, abs=1e-3)
    assert result.validation_score > independent + 1


def test_imputation_is_refused_on_one_column(bits):
    with pytest.raises(bt.InputError, match="two columns or more"):
        bt.tune(bt.RBM(), bits[:, :1], objective="imputation")


@pytest.mark.parametrize("classifier", [bt.DBNClassifier, bt.DBMClassifier])
def test_accuracy_counts_labelled_rows_only(classifier):
    X, classes = noisy_prototypes(300)
    y = np.array(["ash", "elm", "oak"], object)[classes]
    y[::3] = None
    space = SMALL_SPACE | {"n_components": bt.Int(8, 16), "n_iter": 10}
    model = classifier(n_components=(8,))
    result = bt.tune(model, X[:240], y[:240], test=(X[240:], y[240:]), space=space, n_trials=3)
    known = pd.notna(y[240:])
    truth, majority = y[240:][known], pd.Series(y[:240]).mode()[0]
    assert result.baseline_test == pytest.approx(np.mean(truth == majority))
    assert result.test_score == np.mean(result.best_model.predict(X[240:])[known] == truth)
    assert result.test_score > 0.8


def test_hidden_cells_are_a_fifth_of_the_known_ones_and_weigh_alike():
    rng = np.random.default_rng(0)
    one_hot = np.eye(3)[rng.integers(3, size=2000)]
    X = np.column_stack([rng.integers(2, size=2000), rng.normal(50, 1000, 2000), one_hot])
    X[:500, 0] = np.nan
    rows = bt.RBM(visible=["bernoulli", "gaussian", *["categorical:c"] * 3]).prepare(X)
    cells = HiddenCells(rows, rows.calibrated.units, seed=0)
    hidden = np.isnan(cells.rows.dense()) & ~np.isnan(X)
    counts = hidden.sum(0)
    assert counts[:3].sum() == 0.2 * (1500 + 2000 + 2000)
    assert (hidden[:, 2:] == hidden[:, [2]]).all()
    assert cells.error(np.nan_to_num(X)) == pytest.approx(0, abs=1e-9)
    # Off by half a bit, by two deviations, and by the wrong category.
    wrong = np.column_stack([X[:, 0] + 0.5, X[:, 1] + 2 * X[:, 1].std(), np.roll(one_hot, 1, 1)])
    expected = counts[:3] @ [0.25, 4, 1] / counts[:3].sum()
    assert cells.error(wrong) == pytest.approx(expected, 1e-4)


def test_a_split_loses_no_row_and_holds_each_class_in_its_share():
    y = np.array([0] * 60 + [1] * 20 + [2] + [np.nan] * 19)
    source = Splitter(as_table(np.arange(100)[:, None] / 100, y), 0.25, 0.2, encode=False)
    split = source.split(bt.DBNClassifier(), seed=0)
    parts = (split.train, split.valid, split.test)
    rows = [np.rint(100 * part.rows.dense()[:, 0]).astype(int) for part in parts]
    assert [len(part) for part in rows] == [60, 20, 20]
    assert sorted(np.concatenate(rows)) == list(range(100))
    for part, index in zip(parts, rows, strict=True):
        assert np.array_equal(part.labels, y[index], equal_nan=True)
    assert 2 in split.train.labels
    for part in parts[1:]:
        assert abs((part.labels == 1).sum() - 4) <= 1
        assert abs(np.isnan(part.labels).sum() - 4) <= 1
