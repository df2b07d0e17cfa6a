"""``fit`` on a frame, ``train``, ``tune``, ``Imputer`` and the commands give one kind of model."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.base import clone

import boltztune as bt
from tests.cli.helpers import command, output, refusal

pytestmark = pytest.mark.usefixtures("in_empty_folder")

rng = np.random.default_rng(0)
SIZE = rng.normal(size=200)
FULL = pd.DataFrame(
    {
        "length": (50 + 10 * SIZE).round(1),
        "mass": (20 + 4 * SIZE + rng.normal(size=200)).round(1),
        "grade": np.array(["low", "medium", "high"])[np.digitize(SIZE, [-0.5, 0.5])],
    }
)
GAPPED = FULL.assign(mass=FULL["mass"].mask(np.arange(200) % 5 == 0))


def error(filled):
    """Over that of the column's mean."""
    misses = (filled["mass"] - FULL["mass"])[GAPPED["mass"].isna()]
    return (misses**2).mean() / FULL["mass"].var()


def test_every_way_in_gives_the_same_units_and_good_fills(capsys):
    GAPPED.to_csv("a.csv", index=False)
    command(capsys, "train", "a.csv", "--out", "run")
    models = [
        bt.RBM(random_state=0).fit(GAPPED),
        bt.load("run"),
        bt.tune(bt.RBM(), GAPPED, n_trials=1).best_model,
        bt.Imputer(random_state=0).fit(GAPPED).model_,
    ]
    for model in models:
        assert list(model.encoder_.visible_) == ["binned", "binned", *["ordinal:grade"] * 3]
        assert error(model.impute(GAPPED)) < 0.2  # the noise alone leaves 0.06


def test_the_commands_need_no_model(capsys):
    GAPPED.to_csv("a.csv", index=False)
    assert "Fitting a model" in command(capsys, "impute", "a.csv", "--out", "filled.csv").err
    assert error(pd.read_csv("filled.csv")) < 0.2
    assert "--out other.csv" in refusal(capsys, "impute", "a.csv", "other.csv")
    drawn = output(capsys, "sample", "a.csv", "--count", 500)
    assert list(drawn) == list(FULL) and drawn["length"].corr(drawn["mass"]) > 0.8
    FULL.assign(mass=FULL["mass"].mask(SIZE.max() == SIZE, 10)).to_csv("odd.csv", index=False)
    assert output(capsys, "score", "odd.csv")["score"].argmin() == SIZE.argmax()


def test_an_imputer_is_saved_whole(capsys):
    imputer = bt.Imputer(n_models=2, n_sweeps=30, random_state=0).fit(GAPPED)
    imputer.save("imputer.safetensors")
    loaded = bt.load("imputer.safetensors")
    assert type(loaded) is bt.Imputer and (loaded.n_models, loaded.n_sweeps) == (2, 30)
    assert_frame_equal(loaded.transform(GAPPED), imputer.transform(GAPPED))
    GAPPED.to_csv("a.csv", index=False)
    assert error(output(capsys, "impute", "imputer.safetensors", "a.csv")) < 0.2


def test_a_lone_gap_gets_the_mean_of_the_members_exact_answers():
    imputer = bt.Imputer(random_state=0).fit(GAPPED)
    answers = [x.impute(GAPPED, rounded=False)["mass"].to_numpy() for x in imputer.models_]
    assert len(answers) == 3 and abs(answers[0] - answers[1]).max() > 1e-3
    together = imputer.model_.impute(GAPPED, rounded=False)["mass"].to_numpy()
    assert together == pytest.approx(np.mean(answers, axis=0), abs=1e-3)


def test_an_ensemble_depends_on_its_seed_and_not_on_its_threads():
    model = bt.RBM(8, n_iter=1, n_models=3, random_state=0, n_jobs=1).fit(GAPPED)
    again = clone(model).set_params(n_jobs=3).fit(GAPPED)
    assert_frame_equal(again.impute(GAPPED, rounded=False), model.impute(GAPPED, rounded=False))


def test_an_ensemble_ends_when_a_weight_changes():
    models = [bt.RBM(8, n_iter=1, n_models=n, random_state=0).fit(GAPPED) for n in (1, 3)]
    for model in models:
        model.components_ = 0.5 * model.components_
    assert_frame_equal(*(model.impute(GAPPED, rounded=False) for model in models))


def test_drawn_penguins_keep_the_correlation_of_flipper_and_mass(papers_data, capsys):
    path = papers_data / "tables" / "penguins.csv.gz"
    frame = pd.read_csv(path)
    flipper, mass = (name for name in frame if "flipper" in name or "mass" in name)
    command(capsys, "train", path, "--out", "run")
    for model in bt.load("run"), bt.RBM(random_state=0).fit(frame):
        drawn = model.sample(5000, random_state=0)
        assert drawn[flipper].corr(drawn[mass]) == pytest.approx(
            frame[flipper].corr(frame[mass]), abs=0.06
        )


def test_tune_obeys_the_estimators_schema_and_reports_what_was_chosen():
    schema = {"columns": {"grade": "categorical"}}
    found = bt.tune(bt.RBM(schema=schema, algorithm="pcd"), GAPPED, n_trials=1)
    for model in found.best_model, bt.RBM(**found.best_params).fit(GAPPED):
        assert (model.encoder_.schema_["columns"]["grade"], model.algorithm) == (
            "categorical",
            "pcd",
        )


def test_an_ensemble_of_categories_alone_is_that_of_the_binned_model():
    frame = pd.DataFrame(np.where(SIZE[:, None] + rng.normal(size=(200, 3)) > 0, "cat", "dog"))
    frame = frame.mask(np.eye(200, 3, dtype=bool))
    usual, binned = (
        bt.RBM(4, n_iter=1, n_models=2, visible=x, random_state=0).fit(frame).fitted_.direct[1].rbm
        for x in (None, "binned")
    )
    assert np.array_equal(usual.layers[0].weights, binned.layers[0].weights)
