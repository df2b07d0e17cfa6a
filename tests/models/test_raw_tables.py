"""With visible="auto", a model brings its own encoder wherever scikit-learn takes it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import boltztune as bt

rng = np.random.default_rng(0)
OLD = rng.random(240) < 0.5
PEOPLE = pd.DataFrame(
    {
        "id": [f"P{i}" for i in range(240)],
        "age": rng.normal(np.where(OLD, 70, 30), 5).round(),
        "work": np.where(OLD, "retired", rng.choice(["office", "field"], 240)),
    }
)


@pytest.mark.parametrize(
    "build",
    [
        lambda: make_pipeline(bt.RBM(8, visible="auto", random_state=0), LogisticRegression()),
        lambda: make_pipeline(
            bt.tune(bt.RBM(), PEOPLE, n_trials=1).best_model, LogisticRegression()
        ),
        lambda: bt.DBNClassifier((8,), visible="auto", finetune_learning_rate=0.03, random_state=0),
    ],
)
def test_cross_validation_takes_a_raw_table(build):
    assert cross_val_score(build(), PEOPLE, OLD, cv=3, error_score="raise").min() > 0.9


@pytest.mark.parametrize("kind", [bt.RBM, bt.DBN, bt.DBM])
def test_it_equals_encoding_by_hand(kind, tmp_path):
    encoder = bt.TableEncoder().fit(PEOPLE)
    units = encoder.transform(PEOPLE)
    expected = kind(visible=encoder.visible_, random_state=0).fit(units).transform(units)
    kind(visible="auto", random_state=0).fit(PEOPLE, X_valid=PEOPLE[:9]).save(tmp_path / "m")
    np.testing.assert_allclose(bt.load(tmp_path / "m").transform(PEOPLE), expected, atol=1e-5)


def test_partial_fit_keeps_the_first_rows_encoder():
    model = bt.RBM(4, visible="auto").partial_fit(PEOPLE).partial_fit(PEOPLE[OLD])
    assert list(model.encoder_.get_feature_names_out())[1:] == [
        f"work={name}" for name in ("field", "office", "retired")
    ]
