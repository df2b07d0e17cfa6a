"""A table's way through the commands: tune, then several fillings, given values and odd rows."""

import json

import numpy as np
import pandas as pd
import pytest

import boltztune as bt
from tests.cli.helpers import command, output, refusal, survey

pytestmark = pytest.mark.usefixtures("in_empty_folder")

FULL, GAPPY = survey(600)
TUNE = ("--trials", 1, "--jobs", 1, "--out")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    GAPPY.to_csv(folder / "survey.csv", index=False)
    table = bt.read_table(folder / "survey.csv", label="town")
    bt.tune(bt.RBM(), table, n_trials=1, random_state=0).best_model.save(folder / "model")
    return folder


def test_draws_differ_in_the_gaps_alone(capsys, home):
    long = output(capsys, "impute", home / "model", home / "survey.csv", "--draws", 3)
    assert long["draw"].tolist() == np.repeat([1, 2, 3], len(GAPPY)).tolist()
    incomes, known = long["income"].to_numpy().reshape(3, -1), GAPPY["income"].notna()
    assert (incomes[:, known] == GAPPY["income"][known].to_numpy()).all()
    assert (incomes[0] != incomes[1])[~known].mean() > 0.95
    assert (long["age"] % 1 == 0).all()


def test_expected_values_are_rounded_unless_asked(capsys, home):
    call, gaps = ("impute", home / "model", home / "survey.csv"), GAPPY["age"].isna()
    rounded, exact = (output(capsys, *call, *x)["age"][gaps] for x in ([], ["--no-round"]))
    assert (exact % 1 != 0).all()
    assert rounded.tolist() == exact.round().tolist()


@pytest.mark.parametrize("town", ["Oslo", "Rome"])
def test_a_given_label_steers_the_samples(capsys, home, town):
    given = ("--given", f"town={town}", "--given", "smoker = y")
    rows = output(capsys, "sample", home / "model", "--count", 400, *given)
    assert (set(rows["town"]), set(rows["smoker"])) == ({town}, {"y"})
    real = FULL.query("town == @town and smoker == 'y'")["age"]
    stderr = real.std() * np.sqrt(1 / len(real) + 1 / len(rows))
    assert rows["age"].mean() == pytest.approx(real.mean(), abs=4 * stderr)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ("height=3", "height"),
        ("diet=stones", "plants"),
        ("town=Paris", "Oslo"),
        ("age=old", "number"),
        ("age", "COLUMN=VALUE"),
    ],
)
def test_a_wrong_given_is_refused_with_the_way_out(capsys, home, given, cause):
    assert cause in refusal(capsys, "sample", home / "model", "--given", given)


def test_explain_names_the_cell_and_what_was_expected(capsys, home):
    rows = FULL.copy()
    rows.loc[7, "income"] = 9e6
    rows.to_csv("later.csv", index=False)
    scores = output(capsys, "score", home / "model", "later.csv", "--explain")
    assert scores["score"].idxmin() == 7
    assert scores.loc[7, "column"] == "income"
    assert float(scores.loc[7, "expected"]) == pytest.approx(FULL.loc[7, "income"], abs=4 * 8e3)


def test_an_empty_column_is_left_out_and_said(capsys):
    GAPPY[:100].assign(nothing=None).to_csv("rows.csv", index=False)
    assert "nothing" in command(capsys, "tune", "rows.csv", *TUNE, "run").err
    filled = output(capsys, "impute", "run", "rows.csv")
    assert filled.pop("nothing").isna().all()
    assert filled.notna().all(axis=None)


def test_ten_thousand_categories_are_left_out_and_said():
    rng = np.random.default_rng(0)
    number = np.where(rng.random(30_000) < 0.3, 0, rng.integers(10_000, size=30_000))
    rows = pd.DataFrame({"shop": [f"shop {x}" for x in number], "is_first": number == 0})
    rows.loc[:99, "shop"] = None
    imputer = bt.Imputer(n_models=1, random_state=0)
    with pytest.warns(bt.BoltztuneWarning, match="The gaps of .shop. stay"):
        pd.testing.assert_frame_equal(imputer.fit_transform(rows), rows)
    assert any("shop" in note and "1,000" in note for note in imputer.encoder_.notes_)


def test_one_row_is_too_few_to_tune(capsys):
    FULL[:1].to_csv("rows.csv", index=False)
    assert "row" in refusal(capsys, "tune", "rows.csv", *TUNE, "run")


def test_the_certainty_is_written_as_the_file_was_and_a_likelihood_has_its_error(tmp_path, capsys):
    table, run, sure = tmp_path / "office.csv", tmp_path / "run", tmp_path / "sure.csv"
    survey(60)[1].to_csv(table, sep=";", decimal=",", index=False)
    command(capsys, "train", table, "--n-components", 3, "--n-iter", 1, "--out", run)
    command(capsys, "impute", run, table, "--certainty", sure)
    assert ";0," in sure.read_text() and "." not in sure.read_text()
    printed = command(capsys, "score", run, table, "--measure", "likelihood", "--json")
    assert "± 0 from log Z (variational bound, exact)" in printed.err
    assert {"stderr": 0, "is_trusted": True}.items() <= json.loads(printed.out).items()
