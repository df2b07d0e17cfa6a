"""What the commands write is in the user's own terms."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import sparse

import boltztune as bt
from tests.cli.helpers import command, refusal, result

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


@pytest.mark.parametrize("name", ["reconstruct", "impute"])
@pytest.mark.parametrize("last", [2, 6])
def test_a_sparse_file_may_end_at_another_column(capsys, name, last):
    Path("a.svm").write_text("".join(f"{i % 2} {i % 4 + 1}:1\n" for i in range(40)))
    Path("b.svm").write_text(f"1 1:1\n0 {last}:1\n")
    command(capsys, "train", "a.svm", "--n-components", 3, "--out", "run")
    assert result(capsys, name, "run", "b.svm")["columns"] == [*range(max(last, 4)), "label"]


def test_a_sparse_files_label_is_not_taken_for_a_feature():
    X = np.column_stack([np.arange(40) % 3, np.random.default_rng(0).random((40, 4)) < 0.5])
    sparse.save_npz("a.npz", sparse.csr_array(X))
    table = bt.read_table("a.npz", label=0)
    encoder = table.encoder().fit(table.values)
    np.testing.assert_array_equal(encoder.transform(sparse.csr_array(X)).toarray(), X[:, 1:])


def test_samples_of_a_file_without_a_header_read_back(capsys):
    X = np.column_stack([np.arange(40) % 2, np.random.default_rng(0).normal(5, 1, (40, 3))])
    np.savetxt("a.csv", X, delimiter=",")
    command(capsys, "train", "a.csv", "--label", 0, "--n-components", 3, "--out", "run")
    command(capsys, "sample", "run", "--count", 3, "--burn-in", 5, "--out", "b.csv")
    assert result(capsys, "score", "run", "b.csv")["n_rows"] == 3


@pytest.mark.parametrize("name", ["# of rooms", "# rooms"])
def test_a_first_name_may_begin_like_a_comment(capsys, name):
    table = pd.DataFrame({name: np.arange(30) / 2, "town": TABLE["town"]})
    table.to_csv("a.csv", index=False)
    bt.RBM(2, visible="auto").fit(table).save("python.safetensors")
    command(capsys, "train", "a.csv", "--n-components", 2, "--out", "run")
    for model in ("python.safetensors", "run"):
        assert result(capsys, "impute", model, "a.csv")["columns"] == list(table)
        assert bt.load(model).transform(table).shape == (30, 2)


def test_negative_amounts_keep_their_spelling(capsys):
    amounts = [f"-${i}.25" for i in range(1, 30)]
    TABLE.assign(share=[None, *amounts]).to_csv("a.csv", index=False)
    command(capsys, "train", "a.csv", "--n-components", 2, "--out", "run")
    command(capsys, "impute", "run", "a.csv", "--out", "b.csv")
    filled, *known = pd.read_csv("b.csv")["share"]
    assert known == amounts and filled.startswith("-$")


@pytest.mark.parametrize("name", ["trials.csv", "history.csv", "model.safetensors"])
def test_train_replaces_only_its_own_files(capsys, name):
    Path("run").mkdir()
    Path("run", name).write_text("mine")
    arguments = ["train", "t.csv", "--n-components", 2, "--out", "run"]
    assert f"{name} is in the way" in refusal(capsys, *arguments)
    assert Path("run", name).read_text() == "mine"
    Path("run", name).unlink()
    assert "will replace" not in command(capsys, *arguments).err
    assert "will replace" in command(capsys, *arguments).err
