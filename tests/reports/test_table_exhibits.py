"""The parts of the report about a table, against what was planted in the table."""

import json
import re
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.impute import KNNImputer

import boltztune as bt
from boltztune._text import json_text
from boltztune.reports.search.tables.samples import present_samples
from boltztune.results.reading import StoredStudy
from boltztune.search.data.splitter import Splitter
from boltztune.search.diagnostics.tables.cells import TableView
from boltztune.search.diagnostics.tables.filling import N_NEIGHBOURS, by_neighbours, measure_filling
from boltztune.search.diagnostics.tables.hidden_units import describe_hidden_units
from boltztune.search.diagnostics.tables.samples import detection_auc, measure_samples
from tests.reports.test_report import HOSTILE, page_of

pytestmark = [
    pytest.mark.filterwarnings("error::RuntimeWarning"),
    pytest.mark.filterwarnings("error:The report will lack"),
]

SIDES = np.array(["left", "right"])


def planted(n_rows, seed=0):
    """Heavy rows, of 80 to 90 kg, are from Oslo. The other columns depend on nothing."""
    rng = np.random.default_rng(seed)
    is_heavy = rng.random(n_rows) < 0.3
    return pd.DataFrame(
        {
            "kg": (rng.uniform(50, 60, n_rows) + 30 * is_heavy).round(2),
            "town": np.where(is_heavy, "Oslo", rng.choice(["Rome", "Lima", "Pune"], n_rows)),
            "noise": rng.normal(500, 100, n_rows).round(3),
            "hand": SIDES[(rng.random(n_rows) < 0.8).astype(int)],
        }
    )


def tuned(folder, X, model=None, **options):
    model = model or bt.RBM(4, visible="binned", n_iter=20)
    options = {"space": {"momentum": bt.Float(0.5, 0.6)}, "n_trials": 1, "test": 0.3} | options
    result = bt.tune(model, X, out=folder, random_state=0, **options)
    with StoredStudy(folder) as study:
        found = study.exhibits(study.searches().index[0])
    return result, {
        name: x for name, x in found.items() if name not in ("schedule", "reading", "holds")
    }


def view_of(X, **settings):
    model = bt.RBM(**{"n_components": 4, "visible": "binned", "random_state": 0} | settings)
    split = Splitter(bt.Table(X), 0.1, 0.4, encode=True).split(model, 0)
    model.set_params(visible=split.encoder.visible_).fit(split.full.rows)
    model.encoder_ = split.encoder
    return TableView(model, split, split.encoder.spans)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    tuned(folder, planted(1000))
    return folder


def numbers(folder, name):
    return pd.read_csv(folder / "tables" / f"{name}.csv", index_col=0)


def test_errors_are_in_each_columns_own_units(folder):
    errors = numbers(folder, "filling")
    assert errors["cells"].tolist() == [300] * 4  # every test cell, once
    deviation = np.sqrt(30**2 * 0.3 * 0.7 + 10**2 / 12)
    for name, truth in {"kg": deviation, "town": 0.7, "noise": 100, "hand": 0.2}.items():
        assert errors.loc[name, "usual"] == pytest.approx(
            truth, abs=4 * errors.loc[name, "usual_error"]
        )
    assert errors.loc["noise", "usual_error"] == pytest.approx(100 / np.sqrt(600), rel=0.3)
    assert errors.loc["hand", "usual_error"] == pytest.approx(np.sqrt(0.16 / 300), rel=0.3)
    # The town is known four times in five. Better than that would mean that the truth had leaked.
    best, error = np.sqrt(0.2 * deviation**2 + 0.8 * 10**2 / 12), errors.loc["kg", "model_error"]
    assert errors.loc["kg", "model"] == pytest.approx(best, abs=4 * error)
    assert errors.loc["noise", "model"] > 0.97 * errors.loc["noise", "usual"]
    assert "the model is better than" in page_of(folder).text


def test_neighbours_fill_numbers_as_scikit_learn_does():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(150, 8)) @ rng.normal(size=(8, 8)) * 10.0 ** np.arange(8) + 1e6
    table[rng.random(table.shape) < 0.1] = np.nan
    cells, donors = table[:30], table[30:]
    scale = np.nanstd(donors, axis=0)
    expected = KNNImputer(n_neighbors=N_NEIGHBOURS).fit(donors / scale).transform(cells / scale)
    filled = by_neighbours(cells, donors, np.zeros(8, bool), list(range(8)))
    np.testing.assert_allclose(filled, expected * scale)


def test_neighbours_match_categories_and_vote():
    donors = np.array([[0, 5], [1, 3], [2, 4]] * 12 + [[1, 9], [1, np.nan]], float)
    cells = np.array([[1, np.nan], [np.nan, 4]])
    assert by_neighbours(cells, donors, np.ones(2, bool), [0, 1]).tolist() == [[1, 3], [2, 4]]


def test_the_detector_finds_lost_dependence_and_passes_real_rows(folder):
    found = numbers(folder, "samples")
    assert found.loc["training", "auc"] == pytest.approx(0.5, abs=0.1)
    # 42% of the shuffled rows are impossible, and the others lean by whether they are heavy.
    assert 0.68 < found.loc["shuffled", "auc"] < 0.82
    assert found.loc["model", "auc"] < 0.65
    assert (
        found.loc["model", "correlation_error"] < found.loc["shuffled", "correlation_error"] / 1.5
    )


def test_the_auc_is_that_of_two_bells_and_gaps_give_nothing_away():
    rng = np.random.default_rng(0)
    auc, error = detection_auc(rng.normal(size=(1000, 1)), rng.normal(2, size=(1000, 1)))
    assert auc == pytest.approx(norm.cdf(2 / np.sqrt(2)), abs=0.03) and 0.004 < error < 0.008
    real, other = rng.normal(size=(2, 300, 20))
    real[rng.random(real.shape) < 0.3] = np.nan
    real[:, 0] = np.nan
    auc, error = detection_auc(real, other)
    assert auc == pytest.approx(0.5, abs=4 * error)


def test_a_model_that_repeats_its_training_rows_is_caught(monkeypatch):
    X = planted(500)
    view = view_of(X, n_iter=1)
    seen = X.drop(view.split.test.raw.index)
    drawn = pd.concat([seen[:200], planted(300, seed=1)])
    monkeypatch.setattr(view.model, "sample", lambda *_, **__: drawn)
    copies = measure_samples(view)["copies"]
    assert (copies["model"], copies["training"]) == ([200, 500], [0, 200])


def test_real_rows_that_coincide_are_the_baseline_for_copies():
    view = view_of(planted(300)[["town", "hand"]])
    assert measure_samples(view)["copies"]["training"] == [120, 120]


def test_histograms_and_correlations_are_those_of_the_test_rows():
    view = view_of(planted(400), n_iter=1)
    test, content = view.split.test.raw, measure_samples(view)
    kg, town, _, hand = content["columns"]
    assert dict(zip(town["labels"], town["real"], strict=True)) == pytest.approx(
        test["town"].value_counts(normalize=True).to_dict()
    )
    counts, _ = np.histogram(test["kg"].clip(*kg["edges"][[0, -1]]), kg["edges"])
    # Smoothing moves a value by less than two groups of five.
    assert abs(np.cumsum(kg["real"] * len(test) - counts)).max() < 10
    expected = test["kg"].corr(test["town"] == town["correlated"], method="spearman")
    assert content["correlations"]["real"][0, 1] == pytest.approx(expected, abs=1e-3)
    assert hand["correlated"] in SIDES


def test_a_planted_dependence_is_what_the_strongest_unit_stands_for():
    view = view_of(planted(1000), n_iter=30, n_components=2)
    strongest = describe_hidden_units(view)["units"][0]
    kg, town = sorted(strongest["conditions"])
    assert town == "town is Oslo"
    assert 59 < float(kg.removeprefix("kg is above ")) < 82
    assert strongest["meeting"]["value"] > 0.9 > 0.2 > strongest["others"]["value"]
    test = view.split.test.raw
    feature = view.model.transform(test)[test["town"] == "Oslo", strongest["unit"]]
    assert (feature.mean() > 0.5) == (strongest["state"] == "on")


def test_a_unit_may_stand_for_the_middle_of_a_range():
    x = np.random.default_rng(0).integers(0, 100, 1500)
    X = pd.DataFrame({"x": x, "band": np.where((x > 35) & (x <= 65), "inner", "outer")})
    strongest = describe_hidden_units(view_of(X, n_iter=30, n_components=1))["units"][0]
    band, within = sorted(strongest["conditions"])
    low, high = map(int, re.fullmatch(r"x is above (\d+) and at most (\d+)", within).groups())
    assert band == "band is inner" and 20 < low < 42 and 58 < high < 80


def test_the_folder_keeps_summaries_and_no_rows(folder):
    with closing(sqlite3.connect(folder / "study.sqlite")) as database:
        texts = [text for (text,) in database.execute("SELECT content FROM exhibits")]
    assert len(texts) == 5 and all(json.loads(x, parse_constant=pytest.fail) for x in texts)
    stored = set(map(float, re.findall(r"\d+\.\d+", " ".join(texts))))
    assert len(stored & set(planted(1000)["noise"])) == 0


def test_without_test_rows_the_model_measured_has_not_seen_the_validation_rows(
    tmp_path, monkeypatch
):
    filling, impute = [], bt.RBM.impute

    def watched(model, X, **options):
        filling.append(model)
        return impute(model, X, **options)

    monkeypatch.setattr(bt.RBM, "impute", watched)
    result, stored = tuned(tmp_path, planted(150), test=None)
    assert filling and result.best_model not in filling
    assert stored["filling"]["rows"] == "validation"
    assert "There are no test rows" in page_of(tmp_path).text


def test_ten_rows_give_reasons_in_place_of_figures(tmp_path):
    tuned(tmp_path, planted(10))
    text = page_of(tmp_path).text
    assert text.count("Left out. ") == 3 and "would be inconclusive" in text
    assert not (tmp_path / "tables" / "filling.csv").exists()


def test_an_untidy_table_with_odd_text_gives_a_whole_page(tmp_path):
    rng = np.random.default_rng(0)
    X = planted(200).set_axis(HOSTILE[:4], axis=1)
    X[HOSTILE[1]] = X[HOSTILE[1]].replace(
        {"Oslo": HOSTILE[4], "Rome": "$\\frac{\x1b", "Lima": "<b>"}
    )
    X = X.mask(rng.random(X.shape) < 0.3).assign(
        id=np.arange(200),
        day=pd.date_range("2020-01-01", periods=200),
        same=7,
        empty=np.nan,
        rare=[1.5] * 3 + [2.5] * 3 + [np.nan] * 194,
        huge=rng.normal(size=200) * 1e30,
    )
    _, stored = tuned(tmp_path, X)
    page = page_of(tmp_path)
    assert not [content for content in stored.values() if "left_out" in content]
    assert "script" not in page.tags and all(name in page.text for name in HOSTILE[:4])
    assert "id (identifiers)" in page.text and "same" not in stored["filling"]["names"]
    assert "day" in stored["filling"]["names"]
    assert {"<b>", "$\\frac{\\x1b"} <= set(page.plots(HOSTILE[1])[0])
    assert "'=1+1" in (tmp_path / "tables" / "filling.csv").read_text(encoding="utf-8")


def test_a_wide_table_is_measured_on_its_first_columns():
    X = pd.DataFrame(np.random.default_rng(0).choice(SIDES, (60, 150))).add_prefix("q")
    view = view_of(X, n_iter=1)
    filling, samples = measure_filling(view), measure_samples(view)
    assert (len(filling["names"]), len(samples["columns"]), samples["n_columns"]) == (100, 40, 150)


def test_named_bits_are_a_table_and_images_or_classifiers_are_not(tmp_path):
    bits = np.random.default_rng(0).integers(2, size=(100, 4))
    _, stored = tuned(tmp_path / "named", pd.DataFrame(bits, columns=list("abcd")), bt.RBM(2))
    assert stored["filling"]["is_category"] == [True] * 4
    images = bt.Table(bits, image_shape=(2, 2))
    assert set(tuned(tmp_path / "images", images, bt.RBM(2))[1]) == {"pca", "map"}
    classifier = bt.DBNClassifier((2,), visible="binned")
    assert tuned(tmp_path / "labels", planted(100), classifier, y=bits[:, 0])[1] == {}


def drawing(view, rows):
    """Return the view of a model whose samples are these rows."""
    view.model.sample = lambda count, **_: rows.sample(count, replace=True, random_state=0)
    return view


def test_a_model_that_hands_out_its_training_rows_is_exposed_and_fresh_rows_are_not():
    X = planted(1000)
    view = view_of(X, n_iter=1)
    copied = measure_samples(drawing(view, X.drop(view.split.test.raw.index)))
    assert copied["nearness"]["model"][0] > 0.99 and copied["repeats"]["model"][0] > 0.9
    assert "clearly nearer" in present_samples(json.loads(json_text(copied)), "")[0].lead

    fresh = measure_samples(drawing(view, planted(5000, seed=1)))
    for source in ("model", "training"):
        share, error = fresh["nearness"][source]
        assert abs(share - 0.5) < 4 * error < 0.2
    model, real, shuffled = (fresh["prediction"][x] for x in ("model", "training", "shuffled"))
    assert abs(model[0] - real[0]) < 4 * real[1] < shuffled[0] - real[0]


def test_few_rows_are_inconclusive():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 3))).add_prefix("x")
    content = json.loads(json_text(measure_samples(view_of(X, n_iter=1))))
    lead = present_samples(content, "")[0].lead
    assert "pass for real is inconclusive" in lead and "could not tell" not in lead
