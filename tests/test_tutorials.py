"""Each tutorial runs from top to bottom, and gives what its text says."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

from tests.cli.helpers import command

pytestmark = pytest.mark.usefixtures("in_empty_folder")
TUTORIALS = Path(__file__).parents[1] / "docs" / "tutorials"


def follow(name, capsys):
    """Return the Python blocks' variables, and all that the commands printed."""
    text, names, printed = (TUTORIALS / name).read_text("utf-8"), {"__name__": "snippet"}, ""
    for language, block in re.findall(r"^```(python|sh)\n(.*?)^```", text, re.S | re.M):
        if language == "python":
            exec(compile(block, name, "exec"), names)
        for line in block.splitlines() if language == "sh" else ():
            printed += "".join(command(capsys, *shlex.split(line)[1:]))
    return names, printed


def test_a_survey_gives_the_true_slope_and_rows_to_share(capsys):
    pytest.importorskip("statsmodels")
    names, printed = follow("survey.md", capsys)
    assert "if smoker is no then cigarettes is blank" in printed
    assert names["pooled"].loc["school", "low"] < 2000 < names["pooled"].loc["school", "high"]
    assert names["complete_rows_only"].conf_int().loc["school", 1] < 2000
    assert pd.read_csv("filled.csv")["school"].notna().all()
    drawn, real = pd.read_csv("synthetic.csv"), names["survey"]
    assert drawn["cigarettes"][drawn["smoker"] == "no"].isna().all()
    assert not drawn["id"].isin(real["id"]).any()
    assert drawn["income"].isin(real["income"]).mean() < 0.005
    assert "Drawn rows" in Path("run/report.html").read_text("utf-8")


def test_a_density_beats_independent_bits_and_finds_the_contact(capsys):
    names, _ = follow("density.md", capsys)
    assert names["likelihood"].is_trusted
    assert names["likelihood"].value > -20  # independent bits have −25
    assert pd.read_csv("contacts.csv").iloc[0, :2].tolist() == ["site_3", "site_10"]
    assert Path("new.fasta").read_text().count(">") == 100


def test_an_own_optimizer_and_an_own_model_are_compared(capsys):
    names, _ = follow("comparison.md", capsys)
    assert pd.read_csv("study/results.csv")["optimizer"].value_counts().tolist() == [10] * 4
    errors = names["study"].results.groupby("kind")["test_score"].mean()
    assert errors["plain"] < errors["corrupted"]
