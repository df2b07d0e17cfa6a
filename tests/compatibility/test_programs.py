"""A program written against a release keeps working, and a seeded search makes the same trials."""

import functools
import json
import shlex
from pathlib import Path

import numpy as np
import pytest
import typer

import boltztune as bt
from tests.compatibility import pins

pytestmark = pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning")

RELEASE = Path(__file__).parent / "release-0.1"
INTERFACE, SNIPPETS, TRIALS = (
    json.loads((RELEASE / f"{name}.json").read_text())
    for name in ("interface", "snippets", "trials")
)
# Defaults that have changed without changing what a released call means.
MODELS = "RBM", "DBN", "DBM", "DBNClassifier", "DBMClassifier"
NEW_DEFAULTS = {
    ("tune", "n_trials"): "None",  # still 55, unless auto is given a timeout
    ("compare", "n_trials"): "None",
    **{(name, "algorithm"): "'auto'" for name in MODELS},  # still cd for the released unit types
}
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def test_every_name_and_field_remains():
    now = pins.interface()
    assert set(INTERFACE["names"]) <= set(now["names"])
    for name, fields in INTERFACE["fields"].items():
        assert now["fields"][name][: len(fields)] == fields


@pytest.mark.parametrize("name", INTERFACE["signatures"])
def test_every_call_still_fits(name):
    then = [
        [parameter, kind, NEW_DEFAULTS.get((name, parameter), default)]
        for parameter, kind, default in INTERFACE["signatures"][name]
    ]
    now = pins.parameters_of(functools.reduce(getattr, name.split("."), bt))
    assert [parameter for parameter in then if parameter not in now] == []
    positional = [parameter for parameter in then if parameter[1] in POSITIONAL]
    assert now[: len(positional)] == positional
    added = [parameter for parameter in now if parameter not in then]
    assert [x for x, kind, default in added if default == "required" and "VAR" not in kind] == []


@pytest.mark.parametrize("command", INTERFACE["flags"])
def test_every_flag_remains(command):
    assert INTERFACE["flags"][command].items() <= pins.interface()["flags"][command].items()


@pytest.mark.parametrize("page", SNIPPETS)
def test_the_documented_snippets_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(compile("\n".join(SNIPPETS[page]["python"]), page, "exec"), {"__name__": "snippet"})
    for line in SNIPPETS[page]["commands"]:
        name, *arguments = shlex.split(line, comments=True)
        command = pins.COMMANDS[name]
        command.make_parser(typer.Context(command)).parse_args(arguments)


@pytest.mark.parametrize("optimizer", TRIALS["functions"])
def test_a_named_optimizer_makes_the_same_trials(optimizer):
    now = pins.as_columns(pins.search_function(optimizer))
    for column, values in TRIALS["functions"][optimizer].items():
        np.testing.assert_allclose(now[column], values, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("name", TRIALS["models"])
def test_a_seeded_search_gives_the_same_scores(name):
    """Rounding on another CPU may flip a draw and move one score; a changed stream moves all."""
    now, then = pins.as_columns(pins.search_model(name)), dict(TRIALS["models"][name])
    misses = np.abs(np.divide(now["score"], then.pop("score")) - 1)
    assert np.median(misses) < 1e-4
    assert misses.max() < 0.1
    for column, values in then.items():
        np.testing.assert_allclose(now[column], values, rtol=1e-9)
