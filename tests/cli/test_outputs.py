"""What the commands write is in the user's own terms."""

import os
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest

import boltztune as bt
from tests.cli.helpers import command, refusal

pytestmark = pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning")
TABLE = pd.DataFrame(
    {
        "town": ["Москва", "Oslo"] * 15,
        "share": [None, *(f"{i},5 %" for i in range(29))],
        "member": [None, *[True, False] * 14, True],
    }
)


@pytest.fixture(autouse=True)
def _model_and_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bt.RBM(4, visible="auto", random_state=0).fit(TABLE).save("m.safetensors")
    TABLE.to_csv("t.csv", sep=";", index=False)


def test_a_filled_file_reads_back(capsys):
    command(capsys, "impute", "m.safetensors", "t.csv", "--out", "filled.csv")
    assert pd.read_csv("filled.csv", sep=";")["share"].str.fullmatch(r"\d+(,\d)? %").all()
    assert bt.inspect("filled.csv")["n_missing"] == 0


def test_a_filled_boolean_is_one_in_a_workbook(capsys):
    TABLE.to_excel("t.xlsx", index=False)
    command(capsys, "impute", "m.safetensors", "t.xlsx", "--out", "filled.xlsx")
    assert type(openpyxl.load_workbook("filled.xlsx").active["C2"].value) is bool


def test_a_redirected_table_is_utf_8_in_any_locale():
    arguments = [sys.executable, "-m", "boltztune", "impute", "m.safetensors", "t.csv"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(arguments, env=environment, capture_output=True, check=True)
    assert "Москва" in done.stdout.decode("utf-8")


def test_swapped_arguments_are_named(capsys):
    assert "model first" in refusal(capsys, "impute", "t.csv", "m.safetensors")


def test_a_model_that_clips_does_so_in_commands_too(capsys):
    X = np.random.default_rng(0).normal(0.5, 1, (40, 5))
    np.save("x.npy", X)
    model = bt.RBM(3, out_of_range="clip").fit(X)
    model.save("clips.safetensors")
    command(capsys, "transform", "clips.safetensors", "x.npy", "--out", "features.npy")
    np.testing.assert_allclose(np.load("features.npy"), model.transform(X), atol=1e-5)
