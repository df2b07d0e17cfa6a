"""The verdicts on the papers' claims, and what a constant matches."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from boltztune.studies import claims, historical
from boltztune.studies.published import published


def searches(means, n_runs=8, noise=1e-4, column="optimizer"):
    usual = {"dataset": "semeion", "kind": "dbn", "layers": 1, "algorithm": "cd", "optimizer": "hs"}
    rows = [
        usual | {column: name, "run": run, "test_score": mean + run + at * noise * (-1) ** run}
        for at, (name, mean) in enumerate(means.items())
        for run in range(1, n_runs + 1)
    ]
    return pd.DataFrame(rows).assign(status="finished", seconds=1.0)


def verdicts(rows):
    return [claims.overall(claims.judge(x, rows)) for x in claims.CLAIMS["quaternion-dbn"]]


def test_the_control_can_refute_what_the_papers_cells_show():
    rows = searches({"hs": 0.2128, "qhs": 0.2100, "hs/later": 0.195, "qhs/2015": 0.2131})
    assert verdicts(rows)[:4] == ["holds", "does not hold", "does not hold", "does not hold"]
    assert set(verdicts(rows)[4:]) == {"undecided"}


def test_the_interval_is_that_of_a_paired_t_test():
    rows = searches({"hs": 0.2, "qhs": 0.2}, noise=0.01)
    (found,) = claims.judge(claims.CLAIMS["quaternion-dbn"][0], rows)
    sides = (rows.loc[rows["optimizer"] == x, "test_score"] for x in ("qhs", "hs"))
    ends = found.difference - found.reach, found.difference + found.reach
    assert ends == pytest.approx(stats.ttest_rel(*sides).confidence_interval())


@pytest.mark.parametrize(
    ("gap", "settings", "verdict"),
    [
        (0.001, {}, "holds"),
        (0.005, {}, "does not hold"),
        (0.0, {"noise": 0.05}, "undecided"),
        (0.0, {"n_runs": 1}, "undecided"),
    ],
)
def test_no_difference_needs_evidence_too(gap, settings, verdict):
    rows = searches({1: 0.2, 2: 0.2 + gap}, column="layers", **settings)
    assert verdicts(rows)[4] == verdict


def test_no_constant_matches_more_cells_than_the_one_that_is_named():
    values = published("quaternion-dbn").query("dataset == 'semeion'")["test_score"].to_numpy()
    constant, plain = claims.rivals(values, np.full(108, 0.2093))
    assert claims.is_near(0.2128, values).sum() == 90
    assert constant.hits.sum() == max(
        claims.is_near(x, values).sum() for x in np.arange(0.2, 0.23, 1.3e-5)
    )
    assert plain.hits.sum() == (np.abs(values - 0.2093) <= 0.002).sum()


def test_controls_come_with_the_comparison_that_needs_them():
    assert historical.controls_for("quaternion-dbn", ["hs", "qhs"]) == ["hs/later", "qhs/2015"]
    assert historical.controls_for("metaheuristic-dbm", ["cs", "ihs"]) == ["cs/full"]
    assert historical.controls_for("quaternion-dbn", ["hs", "ihs"]) == []
