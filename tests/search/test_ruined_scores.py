"""The warning on test rows that are unlike the training rows."""

import warnings

import numpy as np
import pandas as pd
import pytest

import boltztune as bt
from boltztune.cli.app import run
from tests.reports.test_report import page_of


def people(n_rows, seed):
    rng = np.random.default_rng(seed)
    size = rng.normal(size=n_rows)
    arm, height, leg = size + 0.2 * rng.normal(size=(3, n_rows))
    table = {"arm": 60 + 3 * arm, "<height>": 175 + 8 * height, "leg": 80 + 5 * leg}
    return pd.DataFrame(table).round(1)


def warnings_of(test, **options):
    model, space = bt.RBM(8, visible="binned", n_iter=30), {"momentum": bt.Float(0.5, 0.6)}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        bt.tune(
            model, people(400, 0), test=test, space=space, n_trials=1, random_state=0, **options
        )
    return [str(x.message) for x in caught if "baseline" in str(x.message)]


def test_a_wild_column_is_named_in_the_warning_and_the_report(tmp_path):
    test = people(100, 1)
    test.loc[:2, "<height>"] = 482, 475, 469  # too near to be taken for typos
    (message,) = warnings_of(test, out=tmp_path)
    assert "<height>" in message and "482" not in message
    assert message in page_of(tmp_path).text


def test_a_stray_ruins_no_score():
    test = people(100, 1)
    test.loc[:2, "<height>"] = 1820, 1750, -999
    assert warnings_of(test) == []


def test_train_names_the_column_of_a_shifted_test_file(tmp_path, capsys):
    people(400, 0).to_csv(tmp_path / "train.csv", index=False)
    people(100, 1).eval("leg = leg + 25").to_csv(tmp_path / "test.csv", index=False)
    files = [tmp_path / "train.csv", "--test", tmp_path / "test.csv", "--out", tmp_path / "model"]
    assert run(["train", *map(str, files), "--n-iter", "10"]) == 0
    assert "cause is the column 'leg'" in " ".join(capsys.readouterr().err.split())


def test_a_reversed_relation_is_warned_of_without_blaming_a_column():
    (message,) = warnings_of(people(100, 1).eval("leg = 160 - leg"))
    assert "collected and coded" in message


@pytest.mark.parametrize("seed", [1, 2])
def test_rows_of_the_same_kind_give_no_warning(seed):
    assert warnings_of(people(100, seed)) == []
