"""Filling a table's gaps with binned units, against known distributions."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import boltztune as bt
from tests.models import tiny

N_ROWS, N_HIDDEN = 3000, 800


@parametrize_with_checks([bt.Imputer(n_models=1, n_sweeps=4, n_jobs=1)])
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


@pytest.fixture(scope="module")
def line():
    """y = 10 x + noise of deviation 2, so r = 0.98; a category follows x by a known chance."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=N_ROWS)
    kind = np.where(rng.random(N_ROWS) < 1 / (1 + np.exp(-2 * x)), "high", "not")
    truth = pd.DataFrame({"x": x, "y": 10 * x + rng.normal(0, 2, N_ROWS), "kind": kind})
    truth = truth.assign(constant=7.5, answer="no")
    gapped = truth.copy()
    gapped.loc[: N_HIDDEN - 1, ["y", "kind", "constant", "answer"]] = None
    return truth[:N_HIDDEN], gapped, bt.Imputer(random_state=0).fit(gapped)


def test_a_close_relation_is_filled_nearly_as_by_its_line(line):
    truth, gapped, imputer = line
    filled = imputer.transform(gapped)[:N_HIDDEN]
    error, least = (np.sqrt(np.mean((guess - truth.y) ** 2)) for guess in (filled.y, 10 * truth.x))
    assert error < 1.15 * least  # bins blur both columns, and cannot follow the tails
    assert (filled.constant == 7.5).all() and (filled.answer == "no").all()


def test_certainty_is_calibrated(line):
    truth, gapped, imputer = line
    filled, sure = imputer.transform(gapped)[:N_HIDDEN], imputer.certainty(gapped)
    assert sure[N_HIDDEN:].isna().all(axis=None)
    sure = sure[:N_HIDDEN]
    for half in (sure.kind < 0.8, sure.kind >= 0.8):
        chances, right = sure.kind[half], (filled.kind == truth.kind)[half]
        assert abs(right.sum() - chances.sum()) < 4 * np.sqrt((chances * (1 - chances)).sum())
    # The penalty leaves so close a relation a little cautious, but never too sure.
    assert 0.8 < np.std((filled.y - truth.y) / sure.y) < 1 + 4 / np.sqrt(2 * N_HIDDEN)


def test_draws_cover_the_truth(line):
    truth, gapped, imputer = line
    draws = np.array([draw.y[:N_HIDDEN] for draw in imputer.draws(gapped, 39)])
    low, high = np.sort(draws, axis=0)[[1, -2]]  # a further draw lies between them 36 times in 40
    assert truth.y.between(low, high).mean() == pytest.approx(0.9, abs=4 * np.sqrt(0.09 / N_HIDDEN))


def test_a_frame_keeps_its_index_names_dtypes_and_known_cells():
    rng = np.random.default_rng(0)
    level = rng.integers(0, 3, 90)
    frame = pd.DataFrame(
        {
            "count": pd.array(level * 10 + rng.integers(0, 9, 90), "Int64"),
            3: (level + rng.random(90)).astype("float32"),
            "size": pd.Categorical.from_codes(level, ["S", "M", "L"], ordered=True),
            "flag": pd.array(level > 0, "boolean"),
            "word": pd.array(np.array(["a", "b", "c"])[level], "string"),
        },
        index=[f"row {n // 2}" for n in range(90)],
    )
    gaps = rng.random(frame.shape) < 0.15
    gapped, imputer = frame.mask(gaps), bt.Imputer(n_models=1)
    for filled in (imputer.fit_transform(gapped), *imputer.draws(gapped, 1)):
        assert filled.notna().all(axis=None)
        assert_frame_equal(filled.mask(gaps), gapped)


def test_threads_do_not_change_the_result(line):
    gapped = pd.concat([line[1]] * 6)  # several pieces
    one, two = (bt.Imputer(n_models=2, n_sweeps=4, n_jobs=n, random_state=1) for n in (1, 2))
    assert_frame_equal(one.fit(line[1]).transform(gapped), two.fit(line[1]).transform(gapped))


def test_it_works_in_a_pipeline(line):
    X, y = line[1][["x", "y"]].to_numpy(), line[1].x
    assert make_pipeline(bt.Imputer(n_models=1), LinearRegression()).fit(X, y).score(X, y) > 0.99


@pytest.mark.parametrize("cells", [[None] * 10_000, [None, *(f"c{n // 2}" for n in range(19_999))]])
def test_a_column_that_cannot_be_learnt_is_named(cells):
    frame = pd.DataFrame({"odd": cells, "a": np.resize([0.5, 2.5, np.nan], len(cells))})
    with pytest.warns(bt.BoltztuneWarning, match="The gaps of 'odd' stay"):
        filled = bt.Imputer(n_models=1).fit_transform(frame)
    assert filled.odd.equals(frame.odd) and filled.a.notna().all()


def test_one_row_is_all_that_is_known():
    imputer = bt.Imputer().fit(pd.DataFrame({"kg": [70.5], "sex": ["F"]}))
    filled = imputer.transform(pd.DataFrame({"kg": [np.nan], "sex": [None]}))
    assert filled.to_dict("records") == [{"kg": 70.5, "sex": "F"}]


def test_cell_by_cell_filling_gives_the_exact_conditionals():
    model = tiny.random_model(bt.RBM, (6, 4), algorithm="pl")
    rows, chances = tiny.marginal(model)
    for row in ([1, np.nan, 0, np.nan, 1, np.nan], [1, np.nan, 0, 1, 1, 1]):
        fits = ((rows == row) | np.isnan(row)).all(1)
        exact = chances[fits] @ rows[fits] / chances[fits].sum()
        seeds = range(100)  # since equal rows share their chains
        filled = np.vstack([model.impute([row], n_sweeps=800, random_state=x) for x in seeds])
        assert (abs(filled.mean(0) - exact) <= 5 * filled.std(0) / 10 + 1e-4).all()


def test_images_of_real_numbers_are_refused_with_a_way_out():
    X = np.random.default_rng(0).normal(size=(50, 4))
    with pytest.raises(bt.InputError, match="image_shape"):
        bt.Imputer(schema={"image_shape": [2, 2]}).fit(X)


@pytest.mark.parametrize("typo", [37000, -37000])
def test_a_value_far_from_all_others_is_named(typo):
    weights = np.random.default_rng(0).normal(4000, 800, (100, 2)).round()
    frame, imputer = pd.DataFrame(weights, columns=["before", "after"]), bt.Imputer(n_models=1)
    assert not imputer.fit(frame).encoder_.notes_
    frame.loc[7, "after"] = typo
    with pytest.warns(bt.BoltztuneWarning, match=f"{typo} in 'after'"):
        imputer.fit(frame)


def test_a_table_as_read_is_refused_with_the_way_out():
    table = bt.Table(np.eye(3))
    fitted = bt.RBM(8, n_iter=50, random_state=0).fit(table.values.repeat(20, axis=0))
    for call in bt.Imputer().fit, bt.RBM().fit, bt.RBM(visible="auto").fit, fitted.transform:
        with pytest.raises(bt.InputError, match=r"Pass its \.values"):
            call(table)
