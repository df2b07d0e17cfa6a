"""Rows without a label are neither right nor wrong."""

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline

import boltztune as bt

rng = np.random.default_rng(0)
TRUTH = rng.integers(2, size=200)
BITS = (rng.random((200, 8)) < 0.1) ^ TRUTH[:, None].astype(bool)
IS_KNOWN = rng.random(200) < 0.4
LABELS = {
    -1: np.where(IS_KNOWN, TRUTH, -1),
    None: np.where(IS_KNOWN, np.array(["a", "b"], dtype=object)[TRUTH], np.nan),
}


def classifier(unlabelled):
    return bt.DBNClassifier((6,), n_finetune_iter=5, unlabelled=unlabelled, random_state=0)


@pytest.mark.parametrize("unlabelled", LABELS)
def test_score_skips_them(unlabelled):
    y = LABELS[unlabelled]
    model = classifier(unlabelled).fit(BITS, y)
    is_right = (model.predict(BITS) == y)[IS_KNOWN]
    assert model.score(BITS, y) == is_right.mean() > 0.8
    weights = rng.random(200)
    assert model.score(BITS, y, weights) == np.average(is_right, weights=weights[IS_KNOWN])


@pytest.mark.parametrize("unlabelled", LABELS)
def test_a_scorer_skips_them(unlabelled):
    """With one label for each row, the micro-averaged F1 is the accuracy."""
    settings = {"space": {"dropout": bt.Float(0, 0.2)}, "n_trials": 2, "test": 0.3}
    own, scored = (
        bt.tune(classifier(unlabelled), BITS, LABELS[unlabelled], objective=name, **settings)
        for name in ("accuracy", "f1_micro")
    )
    assert scored.test_score == pytest.approx(own.test_score)
    assert scored.baseline_test == pytest.approx(own.baseline_test)


@pytest.mark.parametrize("objective", ["accuracy", "f1_macro"])
@pytest.mark.parametrize("unlabelled", LABELS)
def test_a_pipeline_skips_them(unlabelled, objective):
    pipeline = make_pipeline(classifier(unlabelled))
    space = {"dbnclassifier__dropout": bt.Float(0, 0.2)}
    result = bt.tune(
        pipeline, BITS, LABELS[unlabelled], objective=objective, space=space, n_trials=2
    )
    assert result.validation_score > 0.7 > IS_KNOWN.mean()


def test_score_takes_labels_in_another_spelling():
    model = classifier(None).fit(BITS, np.where(TRUTH, "True", "False"))
    assert model.score(BITS, TRUTH.astype(bool)) == np.mean(
        (model.predict(BITS) == "True") == TRUTH
    )


def test_whole_labels_stay_whole():
    assert classifier(None).fit(BITS, np.where(IS_KNOWN, TRUTH, np.nan)).classes_.dtype.kind == "i"
