"""No command replaces an input, a read-only file or someone else's work."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import boltztune as bt
from boltztune._outputs import RECEIPTS, replacing
from tests.cli.helpers import command, refusal

pytestmark = pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning")
TABLE = pd.DataFrame({"town": ["Oslo", "Rome"] * 20, "kg": [None, *np.arange(39) / 2]})
WRITES = {
    "x.csv": ["impute", "m", "a.csv", "--out"],
    "x.xlsx": ["score", "m", "a.csv", "--out"],
    "x.parquet": ["sample", "m", "--burn-in", 2, "--out"],
    "x.tsv": ["impute", "m", "a.csv", "--certainty"],
    "x.png": ["couplings", "m", "--out"],
    "x.toml": ["inspect", "a.csv", "--write-schema"],
}


@pytest.fixture(autouse=True)
def _model_and_file(in_empty_folder):
    bt.RBM(2, visible="auto", n_iter=1).fit(TABLE).save("m")
    TABLE.to_csv("a.csv", index=False)


@pytest.mark.parametrize("name", WRITES)
def test_only_a_commands_own_unedited_output_is_replaced_unasked(capsys, name):
    arguments, path = [*WRITES[name], name], Path(name)
    command(capsys, *arguments)
    command(capsys, *arguments)
    path.write_bytes(edited := path.read_bytes() + b"# mine")
    assert "--force" in refusal(capsys, *arguments) and path.read_bytes() == edited
    command(capsys, *arguments, "--force")
    path.chmod(0o444)
    assert "read-only" in refusal(capsys, *arguments)
    command(capsys, *arguments, "--force")
    assert path.read_bytes() != edited


def test_samples_replace_neither_the_training_file_nor_a_filled_one(capsys):
    command(capsys, "impute", "m", "a.csv", "--out", "filled.csv")
    for name in ("a.csv", "filled.csv"):
        assert "in the way" in refusal(capsys, "sample", "m", "--out", name)


@pytest.mark.parametrize("name", ["proj/tables/scores.csv", "proj/trials.csv"])
def test_not_even_force_replaces_an_input(capsys, name):
    Path(name).parent.mkdir(parents=True)
    shutil.copy("a.csv", name)
    assert "is an input" in refusal(capsys, "tune", name, "--trials", 1, "--out", "proj", "--force")
    with pytest.raises(bt.InputError, match="is an input"):
        bt.tune(bt.RBM(), bt.read_table(name), n_trials=1, test=0.2, out="proj", force=True)
    assert "is an input" in refusal(capsys, "impute", "m", name, "--out", name, "--force")
    assert Path(name).read_bytes() == Path("a.csv").read_bytes()


@pytest.mark.parametrize("has_receipts", [True, False])
def test_a_report_replaces_its_own_page_alone(capsys, has_receipts):
    command(capsys, "tune", "a.csv", "--trials", 1, "--out", "run")
    for receipts in () if has_receipts else list(Path("run").rglob(RECEIPTS)):
        receipts.unlink()
    shutil.copytree("run", "moved")
    command(capsys, "impute", "moved", "a.csv", "--out", "moved/filled.csv")
    command(capsys, "report", "moved")
    shutil.copytree("run", "edited")
    Path("edited/tables/scores.md").write_text("mine")
    os.utime("edited/tables/scores.md", (time.time() + 60,) * 2)
    assert "scores.md is in the way" in refusal(capsys, "report", "edited")
    Path("run/report.html").write_text("mine")
    assert "--force" in refusal(capsys, "report", "run")
    assert Path("run/report.html").read_text() == "mine"
    command(capsys, "report", "run", "--force")


def test_save_replaces_a_model_and_nothing_else():
    model = bt.load("m")
    model.save("m")
    with pytest.raises(bt.InputError, match="force=True"):
        model.save("a.csv")
    model.save("a.csv", force=True)
    assert bt.load("a.csv").n_components == 2 and not Path(RECEIPTS).exists()


@pytest.mark.parametrize(
    ("name", "writer"),
    [("x.csv.gz", "gzip.GzipFile.write"), ("x.parquet", "pandas.DataFrame.to_parquet")],
)
def test_a_failed_write_names_its_file(capsys, monkeypatch, name, writer):
    def fill_the_disk(*_, **__):
        raise OSError(28, "Error writing bytes")

    monkeypatch.setattr(writer, fill_the_disk)
    printed = command(capsys, "score", "m", "a.csv", "--out", name, status=1)
    assert f"{name}: cannot write (No space left on device)" in printed.err


def test_the_next_write_removes_what_a_killed_one_left_but_not_a_running_one():
    code = "import os; from boltztune._outputs import replacing\n"
    code += "with replacing('x.csv') as x: x.write_text('half'); os._exit(9)"
    subprocess.run([sys.executable, "-c", code], check=False)
    assert len(list(Path().glob(".boltztune-*"))) == 1
    with replacing("y.csv") as scratch:
        scratch.write_text("whole")
        bt.load("m").save("n")
    assert Path("y.csv").read_text() == "whole" and not list(Path().glob(".boltztune-*"))
