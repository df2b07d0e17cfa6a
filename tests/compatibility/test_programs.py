"""A program written against a release keeps working, and a seeded search makes the same trials.

tests/search/test_effort.py and test_racing.py hold the counts of trials, and
test_changed_defaults.py the searches that a release left unfinished.
"""

import functools
import json
import shlex
from pathlib import Path

import numpy as np
import pytest
import typer

import boltztune as bt
from tests.cli.helpers import command
from tests.compatibility import pins

pytestmark = pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning")

RELEASE = Path(__file__).parent / "release-0.1"
INTERFACE, SNIPPETS, TRIALS, TYPING = (
    json.loads((RELEASE / f"{name}.json").read_text())
    for name in ("interface", "snippets", "trials", "typing")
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


def test_a_table_gets_the_units_that_it_got_and_trains_the_same_model():
    now = pins.typing()
    assert (now["names"], now["visible"]) == (TYPING["names"], TYPING["visible"])
    assert now["units"] == TYPING["units"] and "gaussian" in now["visible"]
    np.testing.assert_allclose(now["features"], TYPING["features"], atol=1e-3)
    for column, then in zip(now["inspect"], TYPING["inspect"], strict=True):
        assert then.items() <= column.items()
    assert [x["name"] for x in now["inspect"] if "low" in x] == ["weight", "rooms", "share"]


def test_the_command_train_keeps_gaussian_units(tmp_path, capsys):
    pins.typed_table().to_csv(tmp_path / "table.csv", index=False)
    command(capsys, "train", tmp_path / "table.csv", "--n-iter", 1, "--out", tmp_path / "run")
    assert "gaussian" in bt.load(tmp_path / "run").encoder_.visible_


def test_the_released_calls_work_on_a_model_that_tune_has_binned():
    table = pins.typed_table()
    gapped = table.mask(np.random.default_rng(0).random(table.shape) < 0.1)
    found = bt.tune(bt.RBM(), gapped, n_trials=2, n_jobs=1)
    model = found.best_model
    assert found.best_params["visible"] == "binned"
    units, deviations = model.impute(model.prepare(gapped), return_std=True)
    sure = model.encoder_.certainty(gapped, units, deviations)
    assert sure.notna().equals(gapped.isna())
    assert model.encoder_.fill(gapped, units).notna().all(axis=None)
    for rows in model.reconstruct(gapped), model.inverse_transform(model.transform(gapped)):
        assert rows.shape == table.shape
    assert list(model.sample(3, random_state=0)) == list(table)
    scores = model.score_samples(gapped), model.free_energy(table), model.score(gapped)
    assert all(np.isfinite(score).all() for score in scores)
    assert np.isfinite(model.log_likelihood(table, n_temperatures=50).value)
    assert len(model.gibbs(table)) == len(table)
    before = model.components_.copy()
    assert not np.array_equal(model.partial_fit(gapped).components_, before)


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
