"""Searching an autoencoder, from Python and from the command line."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

import boltztune as bt
from boltztune.search.recipes import autoencoder
from tests.cli.helpers import command, refusal, result, survey
from tests.reports.test_codes import pca_error

DIGITS = load_digits().data[:, 16:48] / 16
SPACE = "n_finetune_iter = 2\nn_iter = 1\ninput_noise = { low = 0.0, high = 0.3 }\n"


@pytest.fixture(autouse=True)
def _with_short_trials(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(autoencoder, "_MOST_EPOCHS", 5)
    np.save("digits.npy", DIGITS[:200])
    (tmp_path / "space.toml").write_text(SPACE)


def test_the_default_search_beats_pca_and_keeps_the_code(monkeypatch):
    monkeypatch.setattr(autoencoder, "_MOST_EPOCHS", 25)
    train, test = DIGITS[:1200], DIGITS[1200:]
    found = bt.tune(bt.DBNAutoencoder((64, 3)), train, test=test, n_trials=2, n_jobs=1)
    assert found.objective == "reconstruction"
    assert found.best_model.transform(test).shape == (len(test), 3)
    assert found.test_score < 0.9 * pca_error(train, test, 3)


@pytest.mark.parametrize(
    ("flags", "depth", "width"),
    [("--kind autoencoder", 2, 30), ("--code 5 --layers 1", 1, 5), ("--code 4 --layers 3", 3, 4)],
)
def test_the_flags_set_depth_and_code(capsys, flags, depth, width):
    found = result(capsys, "tune", "digits.npy", *flags.split(), "--jobs", 1, "--out", "run")
    assert (found["n_trials"], found["n_failed"]) == (6, 0)
    assert len(found["best_params"]["n_components"]) == depth
    command(capsys, "transform", "run", "digits.npy", "--out", "codes.npy")
    assert np.load("codes.npy").shape == (200, width)


def test_a_width_in_the_space_is_for_the_layers_below_a_given_code(capsys, tmp_path):
    (tmp_path / "space.toml").write_text(SPACE + "n_components = { low = 10, high = 20 }\n")
    flags = "tune digits.npy --space space.toml --trials 2 --kind autoencoder"
    below, code = result(capsys, *flags.split(), "--code", 3)["best_params"]["n_components"]
    assert 10 <= below <= 20
    assert code == 3


def test_a_space_may_search_the_code():
    space = {"n_components": (8, bt.Choice([1, 6])), "n_finetune_iter": 10}
    found = bt.tune(bt.DBNAutoencoder(), DIGITS[:300], space=space, n_trials=4, n_jobs=1)
    assert found.best_params["n_components"] == (8, 6)


def test_a_folder_refuses_another_code(capsys):
    flags = "tune digits.npy --trials 1 --out run --code"
    command(capsys, *flags.split(), 3)
    assert "n_components" in refusal(capsys, *flags.split(), 4)


@pytest.mark.filterwarnings("error:The report will lack")
def test_a_table_with_gaps_gets_a_code(capsys):
    survey(200)[1].to_csv("survey.csv", index=False)
    found = result(capsys, "tune", "survey.csv", "--code", 2, "--trials", 2, "--out", "run")
    assert found["objective"] == "reconstruction"
    assert found["validation_score"] < found["baseline_validation"]
    assert "With numbers standardised" in Path("run/report.html").read_text("utf-8")
    command(capsys, "transform", "run", "survey.csv", "--out", "codes.csv")
    assert pd.read_csv("codes.csv").notna().all(axis=None)


def test_train_takes_a_code(capsys):
    flags = "--n-components 12 --code 3 --set n_finetune_iter=2 --out run"
    command(capsys, "train", "digits.npy", *flags.split())
    assert [len(bias) for bias in bt.load("run").intercepts_] == [12, 3, 12, 32]


def test_compare_sets_an_autoencoder_beside_other_kinds(capsys):
    flags = "--kinds rbm,autoencoder --code 3 --optimizers random --runs 1 --trials 2 --jobs 1"
    found = result(capsys, "compare", "digits.npy", *flags.split(), "--out", "study")
    assert (found["n_searches"], found["n_failed"]) == (2, 0)
    assert set(pd.read_csv("study/tables/scores.csv")["kind"]) == {"rbm", "autoencoder"}
    other_code = flags.replace("--code 3", "--code 4").split()
    assert "n_components" in refusal(capsys, "compare", "digits.npy", *other_code, "--out", "study")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("tune --kind dbn --code 3", "Only an autoencoder has a code"),
        ("compare --optimizers ihs,pso --kinds dbn --code 3", "Only an autoencoder has a code"),
        ("tune --code 0", "code"),
        ("tune --code 3 --objective accuracy", "predicts no labels"),
        ("tune --code 3 --objective likelihood", "would score an autoencoder's stack"),
        ("tune --code 3 --layerwise", "fine-tuned together"),
        ("train --code 3 --n-components 20,4", "gives the last layer another width"),
    ],
)
def test_contradictions_are_refused(capsys, arguments, message):
    name, *flags = arguments.split()
    assert message in refusal(capsys, name, "digits.npy", *flags)
