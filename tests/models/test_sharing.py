"""Nothing that is drawn or stored is one person's, and drawn rows are whole rows."""

import json
import pickle
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file

import boltztune as bt
from boltztune._masking import clustered, smoothed, usual_range
from tests.cli.helpers import command, refusal

N = 200
RICHEST, TYPO = 187_654.32, 9_182_736.45
SECRETS = (
    "kuru",
    "Zanzibar",
    "sleepwalks",
    "187654",
    "187,654",
    "9182736",
    "9,182,736",
    "6543.2",
    "73519",
)


def people(seed=0, n=N):
    rng = np.random.default_rng(seed)
    x, works = rng.normal(size=n), rng.random(n) < 0.7
    table = pd.DataFrame(
        {
            "patient_id": rng.permutation(5000)[:n] + 1,
            "name": [f"Person {at}" for at in range(n)],
            "salary": (50_000 + 9000 * x).round(2),
            "bonus": (5000 + 900 * (0.986 * x + 0.167 * rng.normal(size=n))).round(2),
            "diagnosis": rng.choice(["flu", "gout", "none"], n),
            "seen": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(1500, size=n), "D"),
            "works": np.where(works, "yes", "no"),
            "hours": np.where(works, rng.integers(10, 50, n), np.nan),
            "kg": np.where(rng.random(n) < 0.2, np.nan, rng.normal(75, 9, n).round(1)),
        }
    )
    return table.assign(seen=table["seen"].dt.strftime("%d.%m.%Y"))


def planted():
    table = people().assign(remark=None, tumour=np.nan)
    table.loc[[3, 4], "salary"] = RICHEST, TYPO
    table.loc[5, "diagnosis"], table.loc[6, "diagnosis"] = "kuru", "Zanzibar fever"
    table["prize"] = np.where(table.index == 8, 73_519, 0)
    table.loc[7, ["remark", "tumour"]] = "sleepwalks", 6543.21
    return table


@pytest.fixture(scope="module")
def imputer():
    return bt.Imputer(n_models=1, random_state=0).fit(people())


def test_drawn_amounts_are_no_one_s_and_keep_a_tight_relation(imputer):
    real, drawn = people(), imputer.sample(5000)
    assert drawn.salary.isin(real.salary).mean() < 0.005
    assert drawn.salary.nunique() > 4500 and (drawn.salary.round(2) == drawn.salary).all()
    assert drawn.salary.corr(drawn.bonus) > 0.975
    assert drawn.salary.std() == pytest.approx(real.salary.std(), rel=0.05)


def test_a_given_number_moves_its_partner_all_the_way(imputer):
    real, drawn = people(), imputer.sample(500, given={"salary": 60_000})
    slope, intercept = np.polyfit(real.salary, real.bonus, 1)
    scatter = (real.bonus - slope * real.salary).std()
    assert abs(drawn.bonus.mean() - intercept - slope * 60_000) < scatter
    assert drawn.bonus.std() < 2 * scatter and (drawn.salary == 60_000).all()


def test_drawn_rows_are_whole(imputer, tmp_path):
    imputer.save(tmp_path / "model.safetensors")
    real, drawn = people(), bt.load(tmp_path / "model.safetensors").sample(4000)
    assert drawn.equals(imputer.sample(4000)) and list(drawn) == list(real)
    for key in ("patient_id", "name"):
        assert drawn[key].is_unique and not drawn[key].isin(real[key]).any()
    assert (
        drawn.patient_id.dtype.kind == "i" and drawn.seen.str.fullmatch(r"\d\d\.\d\d\.20\d\d").all()
    )
    assert drawn.hours.isna().equals(drawn.works == "no")
    rate = real.kg.isna().mean()
    assert abs(drawn.kg.isna().mean() - rate) < 4 * np.sqrt(rate * (1 - rate) / 4000)
    assert imputer.sample(500, gaps=False).drop(columns="hours").notna().all(axis=None)
    assert imputer.sample(100, given={"kg": 80}).kg.eq(80).all()
    with pytest.raises(bt.InputError, match="obey the rule"):
        imputer.sample(5, given={"works": "no", "hours": 20})


def numbers_in(content):
    if isinstance(content, dict | list):
        items = content.values() if isinstance(content, dict) else content
        return [x for item in items for x in numbers_in(item)]
    return [content] if isinstance(content, float) else []


@pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning", "error:The report will lack")
def test_no_written_file_holds_a_planted_value(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = planted()
    result = bt.tune(bt.RBM(), table, n_trials=1, n_jobs=1, out="run", random_state=0)
    result.best_model.sample(3000, random_state=0).to_csv("run/drawn.csv")
    bt.RBM(4, random_state=0).fit(table).save("run/all rows.safetensors")
    bt.RBM(4, visible="auto", algorithm="cd").fit(table).save("run/cd.safetensors")
    files = [x for x in Path("run").rglob("*") if x.is_file()]
    assert {"report.html", "study.sqlite"} <= {x.name for x in files}
    for path in files:
        assert not [x for x in SECRETS if x.encode() in path.read_bytes()], path

    stored = [
        x.ravel() for path in Path("run").glob("*.safetensors") for x in load_file(path).values()
    ]
    stored.append(numbers_in(result.best_model.encoder_.to_dict()))
    with sqlite3.connect("run/study.sqlite") as database:
        stored += [
            numbers_in(json.loads(x)) for (x,) in database.execute("SELECT content FROM exhibits")
        ]
    database.close()
    numbers = np.concatenate(stored, dtype=float)
    assert np.isin(table.salary, numbers).mean() < 0.02
    assert not np.isclose(numbers[:, None], [RICHEST, TYPO], rtol=1e-3).any()
    assert "What this holds" in Path("run/report.html").read_text(encoding="utf-8")


def test_a_pickled_model_holds_no_row():
    table = people()[["salary", "bonus"]]
    model = bt.RBM(4, n_iter=1, random_state=0).fit(table)
    content = pickle.dumps(model)
    for dtype in (np.float32, np.float64):
        assert sum(x.tobytes() in content for x in table.salary.to_numpy(dtype)) < 0.05 * N
    assert model.fitted_.summary.parts.sizes.min() >= 5


def test_rare_categories_are_pooled_but_never_filled_in_as_the_pool():
    rare = [f"rare {at % 20}" for at in range(60)]
    table = pd.DataFrame({"town": ["Oslo"] * 40 + ["Rome"] * 30 + rare + [None] * 30})
    table["x"] = np.random.default_rng(0).normal(size=len(table))
    imputer = bt.Imputer(n_models=1, random_state=0).fit(table)
    drawn = imputer.sample(2000, gaps=False).town
    assert set(drawn) == {"Oslo", "Rome", "(other)"}
    assert (drawn == "(other)").mean() == pytest.approx(60 / 130, abs=0.07)

    filled = imputer.transform(table).town
    assert filled[:130].equals(table.town[:130]) and set(filled[130:]) <= {"Oslo", "Rome"}
    copies = pd.concat([x.town[130:] for x in imputer.draws(table, 4)])
    assert copies.isin(table.town[:130]).all() and 0.2 < copies.isin(rare).mean() < 0.7
    assert imputer.draws(table[120:].replace(rare, "Oslo"), 1)[0].town.isin(["Oslo", "Rome"]).all()
    with pytest.raises(bt.InputError, match="too rarely"):
        imputer.sample(given={"town": "rare 1"})
    with pytest.warns(bt.BoltztuneWarning, match="'Bonn' rarely or never"):
        imputer.transform(table.replace("Oslo", "Bonn"))


def test_what_is_exempt_from_pooling():
    towns, sizes = ["Oslo"] * 20 + ["Rome"] * 2, ["low"] * 10 + ["medium"] * 11 + ["high"]
    table = pd.DataFrame({"town": towns, "declared": pd.Categorical(towns), "size": sizes})
    letters = pd.DataFrame({f"site_{at}": list("A" * 20 + "CW") for at in (1, 2, 3)})

    def values(frame, **options):
        model = bt.RBM(2, n_iter=0, **options).fit(frame)
        return [column.values for column in model.encoder_.columns_]

    ordered = ("low", "medium", "high")
    assert values(table) == [("Oslo", "(other)"), ("Oslo", "Rome"), ordered]
    assert values(table, min_count=2)[0] == ("Oslo", "Rome")
    assert values(letters)[0] == ("A", "C", "W")
    with pytest.raises(bt.InputError, match="min_count is 0"):
        values(table, min_count=0)


@pytest.mark.parametrize("seed", range(5))
def test_smoothing_keeps_shape_grid_and_shared_values_but_no_extreme(seed):
    rng = np.random.default_rng(seed)
    values = np.r_[
        np.zeros(30), rng.lognormal(8, 0.5, 100).round(2), rng.normal(9e4, 50, 40).round(2)
    ]
    line = smoothed(rng.permutation(values))
    assert (np.diff(line) >= 0).all() and np.allclose(line, line.round(2))
    assert (line == 0).sum() == 30 and not np.isin(line[30:], values).sum() > 2
    assert not ((line > 3e4) & (line < 8.9e4)).any()
    assert line.mean() == pytest.approx(values.mean(), rel=0.01)
    assert usual_range(values) == (0, pytest.approx(np.sort(values)[-5:].mean()))
    lone = np.r_[np.zeros(50), 12_345.0]
    assert not smoothed(lone).any() and usual_range(lone) == (0, 0)


@pytest.mark.parametrize("n_rows", [3, 9, 40, 500])
def test_no_cluster_is_smaller_than_five_rows(n_rows):
    points = np.random.default_rng(0).standard_cauchy((n_rows, 3))
    assert np.bincount(clustered(points, 8)).min() >= min(5, n_rows)


def test_a_stay_keeps_its_length_under_the_rule_that_it_ends_after_it_begins():
    rng = np.random.default_rng(0)
    came = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=300), "D")
    left = came + pd.to_timedelta(rng.integers(12, size=300), "D")
    table = pd.DataFrame({"came": came, "left": left, "age": rng.normal(60, 10, 300).round()})
    drawn = bt.Imputer(n_models=1, random_state=0).fit(table).sample(2000)
    days = (drawn.left - drawn.came).dt.days
    assert days.min() >= 0 and days.max() < 30 and days.mean() == pytest.approx(5.5, abs=1)


def test_a_rare_code_still_tells_its_rare_town():
    rng = np.random.default_rng(0)
    places = np.r_[np.zeros(80, int), np.arange(1, 56).repeat(4)]
    truth = pd.DataFrame({"code": [f"c{x}" for x in places], "town": [f"t{x}" for x in places]})
    truth["x"] = rng.normal(size=300)
    filled = bt.Imputer(n_models=1, random_state=0).fit_transform(
        truth.assign(town=truth.town.mask(truth.index % 8 == 0))
    )
    assert filled.town.equals(truth.town)


def test_a_heavy_row_is_no_cluster_of_its_own():
    X = np.random.default_rng(0).integers(2, size=(200, 30))
    model = bt.RBM(0, direct=True, n_iter=1).fit(X, sample_weight=np.r_[20, np.ones(199)])
    assert not (model.fitted_.summary.parts.centres == X[0]).all(1).any()


def test_the_command_writes_whole_numbers_with_gaps_and_pools_only_in_training(tmp_path, capsys):
    people().to_csv(data := tmp_path / "people.csv", index=False)
    command(capsys, "sample", data, "--out", out := tmp_path / "drawn.csv")
    hours = pd.read_csv(out, dtype=str).hours
    assert hours.isna().any() and hours.dropna().str.isdecimal().all()
    bt.RBM(2, n_iter=0).fit(people()).save(model := tmp_path / "model.safetensors")
    assert "in training" in refusal(capsys, "sample", model, "--min-count", 20)
