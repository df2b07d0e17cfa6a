"""A program written against a release keeps working."""

import functools
import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer

import boltztune as bt
from tests.compatibility import pins

pytestmark = pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning")

RELEASES = sorted(Path(__file__).parent.glob("release-*"))
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def pinned(file, part=None):
    """Make a case of each entry that any release has pinned."""
    cases = {}
    for release in RELEASES:
        entries = json.loads((release / f"{file}.json").read_text())
        for name, then in (entries[part] if part else entries).items():
            if (name, then) not in cases.values():
                cases[f"{release.name}-{name}"] = name, then
    return pytest.mark.parametrize(("name", "then"), cases.values(), ids=cases)


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_every_name_and_field_remains(release):
    then, now = json.loads((release / "interface.json").read_text()), pins.interface()
    assert set(then["names"]) <= set(now["names"])
    for name, fields in then["fields"].items():
        assert now["fields"][name][: len(fields)] == fields


@pinned("interface", "signatures")
def test_every_call_still_fits(name, then):
    """A default may change, as CHANGELOG.md tells."""
    now = pins.parameters_of(functools.reduce(getattr, name.split("."), bt))
    then, now = ([(x, kind, default == "required") for x, kind, default in y] for y in (then, now))
    assert {x[:2] for x in then} <= {x[:2] for x in now}
    positional = [x[:2] for x in then if x[1] in POSITIONAL]
    assert [x[:2] for x in now[: len(positional)]] == positional
    assert [x for x in now if x[2] and "VAR" not in x[1] and x not in then] == []


@pinned("interface", "flags")
def test_every_flag_remains(name, then):
    assert then.items() <= pins.interface()["flags"][name].items()


@pinned("snippets")
def test_the_documented_snippets_run(name, then, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if then != pins.snippets().get(name):  # or else the manual's tests run it
        exec(compile("\n".join(then["python"]), name, "exec"), {"__name__": "snippet"})
    for line in then["commands"]:
        name, *arguments = shlex.split(line, comments=True)
        command = pins.COMMANDS[name]
        command.make_parser(typer.Context(command)).parse_args(arguments)


def typed_table():
    """Columns that binned units would type otherwise: counts, grades, ranges and fractions."""
    turn = np.arange(120)
    columns = {
        "weight": 50 + turn * 37 % 41 + turn % 4 / 4,
        "rooms": 1 + turn % 5,
        "share": turn * 7 % 100 / 100,
        "mood": np.array(["low", "medium", "high"])[turn % 3],
        "age": np.array(["<18", "18-64", "65+"])[turn // 2 % 3],
        "smokes": np.array(["yes", "no"])[turn // 5 % 2],
    }
    return pd.DataFrame(columns)


def test_the_released_calls_work_on_a_model_that_tune_has_binned():
    table = typed_table()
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
