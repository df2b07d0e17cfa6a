"""With visible="auto", a model brings its own encoder wherever scikit-learn takes it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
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
    encoder = bt.TableEncoder(binned=True).fit(PEOPLE)
    units = encoder.transform(PEOPLE)
    expected = kind(visible=encoder.visible_, random_state=0).fit(units).transform(units)
    kind(visible="auto", random_state=0).fit(PEOPLE, X_valid=PEOPLE[:9]).save(tmp_path / "m")
    np.testing.assert_allclose(bt.load(tmp_path / "m").transform(PEOPLE), expected, atol=1e-5)


def test_partial_fit_keeps_the_first_rows_encoder():
    model = bt.RBM(4, visible="auto").partial_fit(PEOPLE).partial_fit(PEOPLE[OLD])
    assert list(model.encoder_.get_feature_names_out())[1:] == [
        f"work={name}" for name in ("field", "office", "retired")
    ]


@pytest.mark.parametrize("source", ["fit", "tune", "load"])
def test_its_features_are_the_tables_columns(source, tmp_path):
    model = bt.DBNClassifier((4,), visible="auto", n_finetune_iter=1)
    if source == "tune":
        model = bt.tune(model, PEOPLE, OLD, n_trials=1).best_model
    else:
        model.fit(PEOPLE, OLD).save(tmp_path / "m")
    model = bt.load(tmp_path / "m") if source == "load" else model
    for part in (model, model.stack_):
        assert (part.n_features_in_, list(part.feature_names_in_)) == (3, list(PEOPLE))
    assert model.stack_.impute(PEOPLE.mask(PEOPLE == "field"))["work"].notna().all()
    assert bt.score_rows(model, PEOPLE).equals(bt.score_rows(model.stack_, PEOPLE))


def test_a_column_transformer_names_its_output():
    parts = ColumnTransformer(
        [("part", bt.RBM(16, visible="auto", random_state=0), ["age", "work"])]
    )
    features = parts.set_output(transform="pandas").fit_transform(PEOPLE)
    assert list(features) == [f"part__rbm{unit}" for unit in range(16)]


def test_a_tuned_model_keeps_its_kind_of_output():
    tuned = bt.tune(bt.RBM().set_output(transform="pandas"), PEOPLE, n_trials=1).best_model
    assert tuned.transform(PEOPLE[5:]).index[0] == 5


@pytest.mark.parametrize("visible", ["auto", "gaussian"])
def test_a_second_fit_forgets_the_first_table(visible, tmp_path):
    bt.RBM(16, visible="auto", random_state=0).fit(PEOPLE).save(tmp_path / "m")
    model = bt.load(tmp_path / "m").set_params(visible=visible)
    other = pd.DataFrame({"id": PEOPLE["age"] / 7, "age": PEOPLE["age"] + 100, "work": OLD * 2.5})
    expected = clone(model).fit(other).reconstruct(other)
    np.testing.assert_array_equal(model.fit(other).reconstruct(other), expected)


def test_a_code_is_filled_in_as_a_number_among_numbers():
    zips = pd.DataFrame({"zip": np.where(OLD, "01234", "05678"), "age": PEOPLE["age"]})
    model = bt.RBM(4, visible="auto", random_state=0).fit(zips)
    later = pd.DataFrame({"zip": [1234, np.nan], "age": [70, 30]})
    assert model.impute(later)["zip"].tolist() in ([1234, 1234], [1234, 5678])
