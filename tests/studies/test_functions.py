"""Studies of plain functions, and what a report gives a researcher to publish."""

import math
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import boltztune as bt
from boltztune.reports.studies.ranking import alike
from boltztune.studies.curves import Trace, areas, quartiles
from boltztune.studies.statistics import Friedman
from tests.cli.helpers import command
from tests.search.helpers import stopped_after, timeless

SPACE = {"x": bt.Float(-1, 1), "y": bt.Float(-1, 1), "shift": 0.25}
SETTINGS = {"optimizers": "random,l-shade,hs:real+quaternion", "runs": 3, "n_trials": 20}


def bowl(params):
    return (params["x"] - params["shift"]) ** 2 + params["y"] ** 2


def test_the_function_is_called_once_per_trial_and_the_least_value_wins():
    values = []
    study = bt.compare(
        lambda x: values.append(bowl(x)) or values[-1], space=SPACE, n_jobs=1, **SETTINGS
    )
    assert len(values) == study.n_trials == 180
    assert sorted(study.results["validation_score"]) == sorted(np.reshape(values, (9, 20)).min(1))


@pytest.mark.usefixtures("without_report")
def test_a_study_of_functions_resumes_and_ignores_the_number_of_workers(tmp_path):
    functions = {"bowl": bowl, "line": (lambda x: x["n"], {"n": bt.Int(1, 99)})}
    whole = bt.compare(functions, space=SPACE, n_jobs=1, **SETTINGS)
    with stopped_after(50):
        bt.compare(functions, space=SPACE, n_jobs=1, out=tmp_path, **SETTINGS)
    resumed = bt.compare(functions, space=SPACE, n_jobs=2, out=tmp_path, **SETTINGS)
    assert_frame_equal(timeless(resumed.results), timeless(whole.results))
    with pytest.raises(bt.InputError, match="space"):
        bt.compare(functions, space=SPACE | {"shift": 0}, out=tmp_path, **SETTINGS)


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        (bowl, {}, "needs a space"),
        ([bowl, "digits"], {"space": SPACE}, "not of both"),
        ([bowl, bowl], {"space": SPACE}, "Two functions"),
        (bowl, {"space": SPACE, "kinds": "dbn"}, "no settings of models"),
        (bowl, {"space": {"x": 1}}, "at least one name to a variable"),
    ],
)
def test_refusals(data, settings, message):
    with pytest.raises(bt.InputError, match=message):
        bt.compare(data, optimizers="random", **settings)


def test_the_command_writes_every_trial_and_every_figure(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "hills.py").write_text("def slope(params):\n    return params['run']\n")
    (tmp_path / "space.toml").write_text("run = { low = 0.0, high = 1.0 }")
    flags = ["--space", "space.toml", "--optimizers", "random,pso,hs", "--runs", 4, "--trials", 9]
    command(capsys, "compare", "hills:slope", *flags, "--jobs", 1, "--out", "out")
    trials = pd.read_csv("out/tables/trials.csv")
    assert len(trials) == 108 and trials["score"].equals(trials["param_run"])
    by_search = trials.groupby(["optimizer", "run"])["score"]
    found = pd.read_csv("out/tables/areas.csv").set_index(["optimizer", "run"])["evaluations"]
    assert np.allclose(found.sort_index(), by_search.agg(lambda x: x.cummin().mean()))
    figures = list((tmp_path / "out" / "figures").glob("*.svg"))
    assert len(figures) == (tmp_path / "out" / "report.html").read_text().count("<img") == 4
    for path in figures:
        texts = set(ElementTree.parse(path).getroot().itertext())
        assert {"random", "pso", "hs"} <= texts or "hyperparameter" in path.name


def test_areas_share_their_span_and_bands_wait_for_a_score():
    early = Trace(np.array([4, 5, 2.0]), np.array([1, 2, 3.0]))
    late = Trace(np.array([np.nan, 3, 1]), np.array([1, 4, 6.0]))
    assert areas({"a": [early], "b": [late]}, "evaluations") == {"a": [3], "b": [2]}
    assert areas({"a": [early], "b": [late]}, "seconds") == {"a": [2], "b": [3]}
    _, bands = quartiles([early, late], "evaluations")
    assert np.isnan(bands[:, 0]).all() and bands[:, 2].tolist() == [1.25, 1.5, 1.75]


def test_the_critical_difference_is_that_of_demsars_example():
    ranks = [1.929, 2.0, 2.893, 3.143]
    difference = Friedman(pd.Series(ranks), 14, 14, None).critical_difference
    assert math.isclose(difference, 1.25, abs_tol=0.005)
    assert alike(ranks, difference) == [(0, 3)]
    assert alike(ranks, 1.12) == [(0, 2), (2, 3)]
