"""What users do with fills and draws: trends, exact relations, and analyses of a known truth."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.impute import KNNImputer

import boltztune as bt
from tests.cli.helpers import command

sm = pytest.importorskip("statsmodels.api")


def imputer(**settings):
    return bt.Imputer(**{"n_models": 1, "random_state": 0} | settings)


def normals(n_rows, names, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.normal(size=(n_rows, len(names))), columns=list(names)), rng


def pooled(copies, formula, kind=sm.OLS):
    return bt.pool([kind.from_formula(formula, x).fit(disp=0) for x in copies])


def assert_near_complete_cases(result, table, formula, term, kind=sm.OLS):
    """Where the complete rows are unbiased too, the two differ by less than either's error."""
    reference = kind.from_formula(formula, table.dropna()).fit(disp=0)
    assert abs(result.loc[term, "estimate"] - reference.params[term]) < 1.5 * reference.bse[term]
    assert 0.6 < result.loc[term, "stderr"] / reference.bse[term] < 3  # from a few draws


@pytest.mark.parametrize(
    "make", [imputer, lambda: bt.RBM(random_state=0, n_iter=3)], ids=["Imputer", "RBM"]
)
def test_a_trend_goes_on_beyond_the_training_range(make, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 100, 500)
    model = make().fit(pd.DataFrame({"x": x, "y": 2 * x + rng.normal(0, 3, 500) + 20}))
    model.save(tmp_path / "m")
    asked = pd.DataFrame({"x": [200.0], "y": [np.nan]})
    fills = [getattr(x, "impute", x.transform)(asked) for x in (model, bt.load(tmp_path / "m"))]
    assert fills[0].equals(fills[1])
    assert fills[0].loc[0, "y"] == pytest.approx(420, abs=10)


def test_draws_of_one_new_row_rest_on_the_training_rows():
    table, _ = normals(400, "xy")
    model = imputer().fit(table.assign(y=2 * table["x"] + 0.2 * table["y"]))
    drawn = pd.concat(model.draws(pd.DataFrame({"x": [1.5], "y": [np.nan]}), 6))["y"]
    assert abs(drawn.mean() - 3) < 4 * 0.2 / np.sqrt(6)
    assert drawn.nunique() == 6


def test_the_logarithm_of_a_skewed_column_does_not_explode():
    table, _ = normals(500, "xe")
    model = imputer().fit(
        pd.DataFrame({"x": table["x"], "y": np.exp(table["x"] + 0.2 * table["e"])})
    )
    near, far = model.transform(pd.DataFrame({"x": [1.0, 8.0], "y": np.nan}))["y"]
    assert near == pytest.approx(np.exp(1.02), rel=0.1)
    assert np.exp(3) < far < np.exp(8) / 10


@pytest.mark.parametrize("combine", [np.add, np.multiply])
def test_sums_and_products_of_skewed_columns_hold_without_a_rule(combine):
    table, rng = normals(600, "ab")
    table = np.exp(0.6 * table).assign(c=lambda x: combine(x["a"], x["b"]))
    gapped = table.mask(rng.random(table.shape) < 0.15)
    model, is_lone = imputer(schema={"rules": []}).fit(gapped), gapped.isna().sum(axis=1) == 1
    for filled in model.transform(gapped), *model.draws(gapped, 1):
        misses = (filled - table)[gapped.isna()][is_lone].stack().dropna()
        assert misses.abs().median() < 0.005


def test_a_column_that_nothing_predicts_is_filled_as_by_its_mean():
    ratios = []
    for seed in range(3):
        table, _ = normals(3200, "abcdefgh", seed)
        train, test = table[:200], table[200:]
        filled = bt.Imputer(random_state=0).fit(train).transform(test.assign(a=np.nan))["a"]
        ratios.append(
            np.divide(*(((x - test["a"]) ** 2).mean() for x in (filled, train["a"].mean())))
        )
    assert np.mean(ratios) < 1.03


def test_a_slip_within_its_columns_range_spoils_no_fill():
    table, rng = normals(1500, "abc")
    size = rng.normal(size=1500)
    table = np.exp(5 + 0.1 * table.add(10 * size, axis="index"))
    slipped = table.assign(a=table["a"] * np.where(np.arange(1500) < 30, 10, 1))
    filled = imputer().fit(slipped).transform(slipped[:30].assign(c=np.nan))
    assert abs(np.log(filled["c"] / table["c"][:30])).max() < 4.5 * 0.1 * np.sqrt(2)
    assert filled["a"].equals(slipped["a"][:30])


@pytest.mark.parametrize(
    ("term", "gapped"), [("x", "y"), ("x:z", "y"), ("I(x ** 2)", "y"), ("x:z", "x")]
)
def test_pooled_draws_keep_a_slope_an_interaction_and_a_square(term, gapped):
    table, rng = normals(1000, "xzy")
    x, z = table["x"], table["z"]
    table["y"] = x + z / 2 + {"x": 0, "x:z": x * z, "I(x ** 2)": x**2}[term] / 2 + 0.6 * table["y"]
    table.loc[rng.random(1000) < expit(2 * (x if gapped == "y" else z) - 0.7), gapped] = np.nan
    formula = f"y ~ x + z + {term}"
    assert_near_complete_cases(
        pooled(imputer().fit(table).draws(table, 6), formula), table, formula, term
    )


def test_pooled_draws_keep_an_odds_ratio_among_many_categories():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.choice(list("abc"), (400, 10))).add_prefix("other")
    x = rng.random(400) < 0.5
    table = table.assign(
        x=np.where(rng.random(400) < 0.5, np.nan, x), y=rng.binomial(1, expit(2 * x - 1))
    )
    result = pooled(imputer().fit(table).draws(table, 8), "y ~ x", sm.Logit)
    assert_near_complete_cases(result, table, "y ~ x", "x", sm.Logit)


def test_draws_differ_by_what_the_rows_leave_uncertain():
    """With 40 known cells among 2,000, the mean is as unsure as that of 40 values."""
    table, _ = normals(2000, "xy")
    table.loc[40:, "y"] = np.nan
    means = [x["y"].mean() for x in imputer().fit(table).draws(table, 12)]
    assert 0.4 < np.std(means, ddof=1) * np.sqrt(40) / table["y"].std() < 2


@pytest.fixture(scope="module")
def labelled():
    table, rng = normals(800, "xz")
    table["y"] = rng.binomial(1, expit(1.6 * table["x"]))
    return table.round(3).mask(rng.random(table.shape) < [0.5, 0, 0.05])


def test_draws_condition_on_the_label_and_fills_do_not(labelled, tmp_path):
    X, y = labelled[["x", "z"]], labelled["y"]
    imputer().fit(X, y).save(tmp_path / "m")
    model = bt.load(tmp_path / "m")
    assert model.transform(X).equals(imputer().fit(X).transform(X))
    with pytest.raises(bt.InputError, match="fitted with a label"):
        model.draws(X, 2)
    with pytest.raises(bt.InputError, match="a label for each"):
        model.draws(X, 2, y=y[1:])
    with pytest.warns(bt.BoltztuneWarning, match="return_y"):
        (alone,) = model.draws(X, 1, y=y)
    pairs = model.draws(X, 6, y=y, return_y=True)
    assert pairs[0][0].equals(alone)
    assert all(own.notna().all() and own[y.notna()].equals(y.dropna()) for _, own in pairs)
    result = pooled([a.assign(y=b) for a, b in pairs], "y ~ x", sm.Logit)
    assert_near_complete_cases(result, labelled, "y ~ x", "x", sm.Logit)


def test_a_label_that_the_schema_names_is_drawn_in_its_place(labelled):
    model = imputer(schema={"label": "y"}).fit(labelled)
    copies = model.draws(labelled, 6)
    assert all(x.notna().all(axis=None) and list(x) == list(labelled) for x in copies)
    assert_near_complete_cases(pooled(copies, "y ~ x", sm.Logit), labelled, "y ~ x", "x", sm.Logit)


def test_the_command_draws_with_the_label_and_fills_it(labelled, tmp_path, capsys):
    labelled.assign(y=labelled["y"].map({0: "no", 1: "yes"})).to_csv(
        tmp_path / "in.csv", index=False
    )
    command(
        capsys,
        "impute",
        tmp_path / "in.csv",
        "--label",
        "y",
        "--draws",
        6,
        "--out",
        tmp_path / "out.csv",
    )
    drawn = pd.read_csv(tmp_path / "out.csv")
    assert drawn.notna().all(axis=None)
    copies = [x.assign(y=1 * (x["y"] == "yes")) for _, x in drawn.groupby("draw")]
    assert_near_complete_cases(pooled(copies, "y ~ x", sm.Logit), labelled, "y ~ x", "x", sm.Logit)


def test_draws_do_not_depend_on_the_threads(labelled):
    one, two = (imputer(n_jobs=x).fit(labelled).draws(labelled, 2) for x in (1, 2))
    assert all(a.equals(b) for a, b in zip(one, two, strict=True))


def test_two_equal_groups_have_equal_shares_of_the_oddest_rows():
    table, _ = normals(1000, "abc")
    table[500:] += 30
    oddest = bt.score_rows(imputer().fit(table), table)["score"].nsmallest(50).index
    assert abs((oddest < 500).sum() - 25) < 4 * np.sqrt(50 / 4)


def test_a_row_that_breaks_a_rule_scores_as_odd():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.integers(0, 1000, (500, 3)), columns=list("abc"))
    table["total"] = table["a"] + table["b"]
    model = imputer().fit(table)
    table.loc[7, "total"] += 3
    scores = bt.score_rows(model, table, explain=True)
    assert scores["score"].idxmin() == 7
    assert scores.loc[7, "column"] in ("a", "b", "total")


def test_direct_couplings_can_be_refused_or_demanded():
    table, _ = normals(100, "ab")
    assert not bt.RBM(4, n_iter=1, direct=False).fit(table).fitted_.direct
    with pytest.raises(bt.InputError, match="binned number"):
        bt.RBM(4, direct=True).fit(np.eye(6) / 2)


def smokers(n_rows=600):
    rng = np.random.default_rng(1)
    smokes = rng.random(n_rows) < 0.6
    cigarettes = np.where(smokes, rng.normal(16, 4, n_rows).round(), np.nan)
    table = {"smoker": np.where(smokes, "yes", "no"), "cigarettes": cigarettes}
    return pd.DataFrame(table).assign(age=rng.normal(45, 10, n_rows).round()), rng


@pytest.mark.filterwarnings("ignore:.*gaps stay")
@pytest.mark.parametrize("skipped", [["smoker"], ["smoker", "cigarettes"]])
def test_an_empty_follow_up_tells_of_a_missing_answer_unless_both_are_skipped(skipped, tmp_path):
    truth, rng = smokers()
    table, gaps = truth.copy(), rng.random(600) < 0.3
    table.loc[gaps, skipped] = np.nan
    imputer().fit(table).save(tmp_path / "m")
    model, share = bt.load(tmp_path / "m"), (truth["smoker"][gaps] == "yes").mean()
    drawn = np.mean([(x["smoker"][gaps] == "yes").mean() for x in model.draws(table, 4)])
    assert drawn == pytest.approx(share, abs=0.01 if len(skipped) == 1 else 4 * np.sqrt(0.24 / 100))
    if len(skipped) == 1:
        assert model.transform(table)["smoker"].equals(truth["smoker"])
        assert (
            model.model_.sample(500, gaps=False, random_state=0)["smoker"] == "yes"
        ).mean() > 0.5


def test_a_label_that_does_not_apply_is_not_drawn():
    table, _ = smokers()
    X, y = table[["smoker", "age"]], table["cigarettes"].mask(table.index < 50)
    with pytest.warns(bt.BoltztuneWarning, match="if smoker is no then"):
        ((_, drawn),) = imputer().fit(X, y).draws(X, 1, y=y, return_y=True)
    assert drawn.notna().equals(X["smoker"] == "yes")


def test_an_answer_that_its_follow_up_confirms_is_not_blamed():
    table, _ = smokers()
    blamed = bt.score_rows(imputer().fit(table), table, explain=True)["column"]
    assert "smoker" not in set(blamed[table["smoker"] == "yes"])


def test_draws_of_another_table_have_its_relations():
    (first, _), (second, _) = normals(1000, "xy"), normals(300, "xy", seed=1)
    second.loc[150:, "y"] = np.nan
    model = imputer().fit(first.assign(y=2 * first["x"] + first["y"]))
    assert_near_complete_cases(pooled(model.draws(second, 5), "y ~ x"), second, "y ~ x", "x")
    with pytest.warns(bt.BoltztuneWarning, match="from the training rows"):
        model.draws(second.assign(y=np.nan), 1)


def test_ranks_can_be_a_label():
    table, _ = normals(200, "xz")
    ranks, gapped = table["x"].rank().astype(int), table.assign(x=table["x"][:100])
    (drawn,) = imputer().fit(gapped, ranks).draws(gapped, 1, y=ranks)
    assert drawn["x"][100:].corr(table["x"]) > 0.9


def test_a_table_far_from_the_training_rows_gets_a_warning():
    table, _ = normals(300, "xy")
    model = imputer().fit(table + 10)
    with pytest.warns(bt.BoltztuneWarning, match="'x': 300 of 300 values"):
        model.transform((table + 10).assign(x=lambda x: 100 * x["x"]))


def test_a_column_that_is_never_positive_stays_so():
    table, _ = normals(400, "xy")
    model = imputer().fit(table.assign(y=-np.exp(table["x"] + 0.2 * table["y"])))
    assert model.transform(pd.DataFrame({"x": [-3.0, -5.0], "y": np.nan}))["y"].max() <= 0


@pytest.mark.parametrize("shape", [(60, 40), (200, 60)])
def test_a_wide_table_is_filled_better_than_by_neighbours(shape):
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(shape[0], 4)) @ rng.normal(size=(4, shape[1])) + rng.normal(
        0, 0.5, shape
    )
    gapped = np.where(rng.random(shape) < 0.2, np.nan, truth)
    ours, theirs = (
        np.square(x.fit_transform(gapped) - truth).sum() for x in (imputer(), KNNImputer())
    )
    assert ours < theirs


def test_a_category_of_many_levels_does_not_spoil_an_unrelated_column():
    table, rng = normals(1500, "xy")
    groups = rng.integers(300, size=1500)
    table = table.assign(group=[f"g{x}" for x in groups], y=0.3 * table["y"] + np.sin(groups))
    filled = imputer().fit_transform(table.assign(x=table["x"][:600]))["x"]
    assert ((filled - table["x"])[600:] ** 2).mean() < 1.03 * table["x"][600:].var() + 0.01
