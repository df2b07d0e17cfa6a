"""PCA beside the mean, and the map of a code of two units."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

import boltztune as bt
from boltztune.reports.search.codes import Pca
from boltztune.results.reading import StoredStudy
from tests.reports.test_report import HOSTILE, page_of

pytestmark = pytest.mark.filterwarnings("error:The report will lack")

X, LABELS = load_digits(return_X_y=True)
TRAIN, TEST = X[:300] / 16, X[300:400] / 16


def projected(train, test, width):
    axes = np.linalg.svd(train - train.mean(0), full_matrices=False)[2][:width]
    return (test - train.mean(0)) @ axes.T @ axes + train.mean(0)


def pca_error(train, test, width):
    return np.mean((projected(train, test, width).clip(0, 1) - test) ** 2)


def tuned(folder, model, *data, **options):
    space = {"momentum": bt.Float(0.5, 0.6)}
    result = bt.tune(model, *data, space=space, n_trials=1, out=folder, random_state=0, **options)
    with StoredStudy(folder) as study:
        found = study.exhibits(study.searches().index[0])
    return result, {
        name: x for name, x in found.items() if name not in ("schedule", "reading", "holds")
    }


def test_pca_stands_beside_the_mean_and_its_lead_points_to_the_autoencoder(tmp_path):
    tuned(tmp_path, bt.DBN((20, 10)), TRAIN[:250], validation=TRAIN[250:], test=TEST)
    expected = [pca_error(TRAIN[:250], TRAIN[250:], 10), pca_error(TRAIN, TEST, 10)]
    scores = pd.read_csv(tmp_path / "tables" / "scores.csv")
    assert scores["pca"].tolist() == pytest.approx(expected, rel=1e-4)
    text = page_of(tmp_path).text
    assert f"10 units, is ahead with {expected[1]:.5f}" in text
    assert "--kind autoencoder --code 10" in text
    assert "With numbers standardised" not in text


def test_pca_standardises_numbers_and_skips_gaps(tmp_path):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(400, 6)) @ rng.normal(size=(6, 6)) * [1, 2, 3, 10, 20, 30] + 50
    rows[rng.random(rows.shape) < 0.05] = np.nan
    train, test = rows[:300], rows[300:]
    _, stored = tuned(tmp_path, bt.RBM(3, visible="gaussian"), train, test=test)
    mean, scale = np.nanmean(train, 0), np.nanstd(train, 0)
    rebuilt = projected(*(np.nan_to_num((x - mean) / scale) for x in (train, test)), 3)
    expected = np.nanmean((rebuilt * scale + mean - test) ** 2)
    assert stored["pca"]["errors"]["test"] == pytest.approx(expected, rel=1e-4)


def test_a_column_that_rules_the_error_is_pointed_out(tmp_path):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(400, 2)) @ rng.normal(size=(2, 5)) + rng.normal(size=(400, 5))
    table = pd.DataFrame(rows * [1, 1, 1, 1, 100], columns=list("abcde"))
    train, test = table[:300], table[300:]
    model = bt.DBNAutoencoder((1,), n_finetune_iter=3)
    result, stored = tuned(tmp_path, model, train, test=test)
    mean, scale = train.mean(), train.std(ddof=0)
    ours = (result.best_model.reconstruct(test) - test) / scale
    train, test = ((x - mean).div(scale).to_numpy() for x in (train, test))
    expected = [np.mean(np.square(x), axis=None) for x in (ours, projected(train, test, 1) - test)]
    assert stored["pca"]["standardised"] == pytest.approx(expected, rel=1e-4)
    assert "With numbers standardised" in page_of(tmp_path).text


def test_other_objectives_get_no_pca_and_other_widths_no_map(tmp_path):
    assert tuned(tmp_path, bt.RBM(3), TRAIN, objective="pseudo-likelihood")[1] == {}
    assert "PCA" not in page_of(tmp_path).text


@pytest.mark.parametrize(
    ("width", "score", "kind", "phrase"),
    [
        (5, 0.03, "autoencoder", "25% below PCA's 0.04000 at 5 units"),
        (5, 0.05, "autoencoder", "More trials"),
        (64, 0.05, "rbm", "compresses nothing"),
    ],
)
def test_the_verdict_says_who_leads(width, score, kind, phrase):
    assert phrase in Pca(width, 64, {"test": 0.04}).verdict(score, "test", kind)


def mapped(folder, labels):
    model = bt.DBNAutoencoder((8, 2), n_iter=1, n_finetune_iter=2)
    result, stored = tuned(folder, model, TRAIN, labels)
    content = stored["map"]
    codes = result.best_model.transform(TRAIN)
    rows = [np.abs(codes - place).sum(1).argmin() for place in content["places"]]
    assert np.allclose(codes[rows], content["places"], atol=1e-3)
    assert sorted(rows) == list(range(len(TRAIN)))
    names = np.array([*content["names"], ""])
    return names[content["groups"]][np.argsort(rows)]


def test_the_map_gives_each_row_its_code_and_label(tmp_path):
    labels = np.array([HOSTILE[0], *"abcdefghi"])[LABELS[:300]]
    assert mapped(tmp_path, labels).tolist() == labels.tolist()
    assert "Colours show the label" in page_of(tmp_path).text


def test_the_map_cuts_a_measurement_into_bands(tmp_path):
    bands = mapped(tmp_path, np.arange(300) + 0.5)
    assert bands[0] == bands[59] and bands[0].endswith(" to 59.5") and bands[60] == "60.5 to 119.5"


def test_a_table_s_map_has_the_shape_of_the_codes_but_no_row_s_own(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 4))).add_prefix("x")
    model = bt.DBNAutoencoder((8, 2), n_iter=1, n_finetune_iter=2)
    result, stored = tuned(tmp_path, model, table)
    codes, dots = result.best_model.transform(table), np.array(stored["map"]["places"])
    assert np.mean(np.abs(codes[:, None] - dots).sum(2).min(1) < 2e-4) < 0.05
    np.testing.assert_allclose(dots.std(0), codes.std(0), rtol=0.15)
    assert "drawn anew" in page_of(tmp_path).text


def test_the_map_leaves_rare_labels_grey(tmp_path):
    labels = np.array([f"rare {n}" if n < 20 else f"class {n % 10}" for n in range(300)])
    assert mapped(tmp_path, labels).tolist() == [""] * 20 + labels[20:].tolist()
    assert "other or no label" in page_of(tmp_path).text


def test_a_map_without_labels_says_how_to_get_colours(tmp_path):
    assert set(mapped(tmp_path, None)) == {""}
    assert "--label" in page_of(tmp_path).text
