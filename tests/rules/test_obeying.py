"""What the user receives obeys the rules, however little the model has learnt of them."""

import numpy as np
import pandas as pd
import pytest

import boltztune as bt
from boltztune.inference.imputation import Filling
from boltztune.models.answers.obeying import obeying
from boltztune.models.arguments.arrays import to_rows
from boltztune.models.arguments.calls import broken_cells
from tests.cli.helpers import command
from tests.rules.helpers import breaks, fitted, planted, with_hidden_cells

pytestmark = [
    pytest.mark.usefixtures("in_empty_folder"),
    pytest.mark.filterwarnings("ignore:.*gaps stay, as they do not apply"),
]
TABLE = planted(400, 0)
GAPPED = with_hidden_cells(TABLE, 0)


def faults(table, *, fill_all=False):
    """Return the names of the planted relations that some row breaks."""
    districts = dict(zip("ABCDEFGHI", ["north", "south", "west"] * 3, strict=True))
    holds = {
        "sum": (table.net + table.tax - table.total).abs() < 1e-9,
        "rounded": (1.8 * table.celsius + 32 - table.fahrenheit).abs() < 0.05 + 1e-9,
        "order": table.start <= table.end,
        "function": table.shop.map(districts) == table.district,
        "threshold": (table.age >= 65) == (table.group == "retired"),
        "fixed": (table.car == "yes") | (table.km == 0),
        "blank": table.cigarettes.isna() == ((table.smoker == "no") & (not fill_all)),
    }
    return [name for name, rows in holds.items() if not rows.all()]


def weak_model(table=TABLE, **schema):
    return bt.RBM(4, visible="auto", n_iter=2, schema=schema, random_state=0).fit(table)


def rows_of(encoder, table):
    return to_rows(encoder.transform(table), encoder.visible_, "error", precise=True).calibrated


@pytest.fixture(scope="module")
def model():
    return weak_model()


@pytest.fixture(scope="module")
def imputer():
    return bt.Imputer(n_models=1, random_state=0).fit(TABLE)


def test_without_rules_every_relation_is_broken():
    assert len(faults(weak_model(rules=[]).impute(GAPPED, draw=True))) == 7


@pytest.mark.parametrize("draw", [False, True])
@pytest.mark.parametrize("rounded", [False, True])
@pytest.mark.parametrize("fill_all", [False, True])
def test_fills_obey_and_known_cells_stay(model, draw, rounded, fill_all):
    filled = model.impute(GAPPED, draw=draw, rounded=rounded, fill_all=fill_all, n_sweeps=8)
    assert faults(filled, fill_all=fill_all) == []
    pd.testing.assert_frame_equal(filled.where(GAPPED.notna()), GAPPED)
    assert (filled.smoker[GAPPED.cigarettes.notna()] == "yes").all()


def test_the_imputer_obeys_and_is_sure_of_what_it_deduced(imputer):
    tables = [imputer.transform(GAPPED), *imputer.draws(GAPPED, 2), imputer.model_.sample(300)]
    assert [faults(table) for table in tables] == [[]] * 4
    sure = imputer.certainty(GAPPED)
    assert set(sure.district[GAPPED.district.isna() & GAPPED.shop.notna()]) == {1}
    assert set(sure.total[GAPPED.total.isna() & (GAPPED.net + GAPPED.tax).notna()]) == {0}
    assert sure.cigarettes[GAPPED.smoker == "no"].isna().all()


def test_known_cells_that_break_a_rule_stay_and_are_marked(model):
    table = GAPPED.dropna(subset=["start", "end", "net", "tax", "total"]).head(3).copy()
    table.iloc[0, table.columns.get_loc("total")] += 5
    table.iloc[1, table.columns.get_indexer(["start", "end"])] = 2000, 1990
    pd.testing.assert_frame_equal(model.impute(table).where(table.notna()), table)
    marks = broken_cells(model.encoder_, rows_of(model.encoder_, table))
    assert [list(table.columns[x]) for x in marks] == [
        ["net", "tax", "total"],
        ["start", "end"],
        [],
    ]


def test_the_model_sees_deduced_cells_and_redraws_the_offending_ones_only():
    encoder = fitted(TABLE[["net", "tax", "total", "start", "end", "height"]])
    table = pd.DataFrame([[50.5, 9.25, np.nan, 1990, np.nan, np.nan]] * 2, columns=encoder.names_)
    ends, seen = [[1980, 1995], [1985], [1992]], []

    def fill(rows, attempt):
        seen.append(rows.dense().copy())
        values = np.nan_to_num(rows.dense(), nan=170 + attempt)
        values[:, 4] = ends[attempt]
        return Filling(values, np.zeros(values.shape))

    values = obeying(encoder, rows_of(encoder, table), fill, draw=True).values
    assert seen[0][:, 2].tolist() == [59.75, 59.75]
    assert [np.argwhere(np.isnan(x)).tolist() for x in seen[1:]] == [[[0, 4]]] * 2
    assert values[:, 4:].tolist() == [[1992, 170], [1995, 170]]


def test_a_fill_moves_to_the_nearest_number_and_the_likeliest_category():
    encoder = fitted(TABLE[["start", "end", "shop", "district"]])
    table = pd.DataFrame([[1990, np.nan, None, "south"]], columns=encoder.names_)
    chances = [0.5, 0.05, 0.1, 0.1, 0.15, 0, 0, 0.1, 0]  # of which B, E and H are in the south
    guess = np.array([[1990, 1971.3, *chances, 0, 1, 0]])
    filling = obeying(
        encoder, rows_of(encoder, table), lambda *_: Filling(guess, 0 * guess), draw=False
    )
    assert encoder.fill(table, filling.values).iloc[0].tolist() == [1990, 1990, "E", "south"]


@pytest.mark.parametrize("draw", [False, True])
@pytest.mark.parametrize("decimals", [0, 2, 17])
def test_rules_that_share_columns_hold_together(draw, decimals):
    rng = np.random.default_rng(0)
    a, b, c = np.sort(rng.uniform(0, 100, (3, 300)), axis=0).round(decimals)
    x, y = rng.integers(0, 30, (2, 300))
    table = pd.DataFrame({"a": a, "b": b, "c": c, "d": b + c, "x": x, "y": y, "z": 3 * x + 5 * y})
    table = table.round(decimals)
    model = weak_model(table, rules=["a <= b", "b <= c", "d = b + c", "z = 3 * x + 5 * y"])
    filled = model.impute(table.mask(rng.random(table.shape) < 0.4), draw=draw, n_sweeps=8)
    for own in (filled, model.sample(300, burn_in=20, random_state=0)):
        assert (own.a <= own.b).all() and (own.b <= own.c).all()
        # Cells without a fixed number of decimals are as exact as float32 is, at the largest
        # value that a model takes for possible: five times the mean of the top five.
        noise = np.finfo(np.float32).eps * 5 * table[["b", "c", "d"]].max().sum()
        assert (own.b + own.c - own.d).abs().max() < noise
        assert (own.z == 3 * own.x + 5 * own.y).all()


@pytest.mark.parametrize(
    "given", [{}, {"total": 60}, {"smoker": "no", "end": 1975}, {"cigarettes": 10, "age": 70}]
)
def test_samples_obey(model, given):
    drawn = model.sample(300, given=given, burn_in=20, random_state=0)
    assert faults(drawn) == []
    assert all((drawn[name] == value).all() for name, value in given.items())


def test_an_answer_keeps_its_share_in_samples(model):
    free, obedient = (
        x.sample(4000, burn_in=20, random_state=0) for x in (weak_model(rules=[]), model)
    )
    for name in ("car", "group", "shop", "smoker", "height"):
        assert obedient[name].equals(free[name])


@pytest.mark.parametrize(
    ("given", "rule"),
    [
        ({"start": 2000, "end": 1990}, "start <= end"),
        ({"smoker": "no", "cigarettes": 5}, "cigarettes is blank"),
        ({"total": 20, "net": 100}, "total = net"),
        (TABLE.dropna().iloc[0].to_dict() | {"age": 64, "group": "retired"}, "age >= 65"),
    ],
)
def test_given_values_that_break_a_rule_are_refused(model, given, rule):
    with pytest.raises(bt.InputError, match=f"can obey the rule .*{rule}"):
        model.sample(5, given=given, burn_in=20)


def test_a_warning_names_the_rule_and_the_way_to_fill_all(model, imputer):
    count = (TABLE.smoker == "no").sum()
    for fill in (model.impute, imputer.transform):
        with pytest.warns(bt.BoltztuneWarning, match=f"{count} gaps stay.*smoker is no.*fill_all"):
            fill(TABLE)


def test_fill_all_is_saved_and_reaches_files(capsys):
    TABLE.to_csv("a.csv", index=False)
    bt.Imputer(n_models=1, fill_all=True).fit(TABLE.head(150)).save("all.safetensors")
    loaded, count = bt.load("all.safetensors"), TABLE.cigarettes.isna().sum()
    assert loaded.transform(TABLE).notna().all(axis=None)
    assert bt.impute_file(loaded, "a.csv", "b.csv") == count
    assert bt.impute_file(loaded.model_, "a.csv", "c.csv", fill_all=True) == count
    assert bt.impute_file(loaded.model_, "a.csv", "d.csv") == 0
    command(capsys, "impute", "all.safetensors", "a.csv", "--out", "e.csv")
    assert pd.read_csv("e.csv").notna().all(axis=None)


def test_the_commands_obey(capsys, model):
    GAPPED.to_csv("a.csv", index=False)
    model.save("model.safetensors")
    impute = "impute", "model.safetensors", "a.csv", "--sweeps", 8
    assert "fill them with --fill-all" in command(capsys, *impute, "--out", "b.csv").err
    command(capsys, *impute, "--draws", 2, "--out", "c.csv")
    command(capsys, "sample", "model.safetensors", "--burn-in", 20, "--out", "d.csv")
    assert [faults(pd.read_csv(f"{name}.csv")) for name in "bcd"] == [[]] * 3
    assert "--fill-all" not in command(capsys, *impute, "--fill-all", "--out", "e.csv").err
    assert faults(pd.read_csv("e.csv"), fill_all=True) == []


@pytest.mark.filterwarnings("error:The report will lack", "error::RuntimeWarning")
def test_a_search_scores_and_reports_a_table_with_blanks(monkeypatch, tmp_path):
    impute, are_whole = bt.RBM.impute, []

    def watched(*arguments, **options):
        filled = impute(*arguments, **options)
        are_whole.append(options.get("draw") or not np.isnan(filled).any())
        return filled

    monkeypatch.setattr(bt.RBM, "impute", watched)
    table = GAPPED.assign(brand=GAPPED.colour.where(TABLE.smoker == "yes"))
    result = bt.tune(
        bt.RBM(n_iter=2),
        table,
        objective="imputation",
        n_trials=2,
        n_jobs=1,
        out=tmp_path,
        random_state=0,
    )
    assert np.isfinite(result.validation_score)
    assert are_whole and all(are_whole)
    drawn = result.best_model.sample(200, gaps=False, random_state=0)
    assert drawn.brand.isna().equals(drawn.smoker == "no")


def test_the_benchmark_sees_each_broken_rule(model):
    shuffled = TABLE.apply(lambda x: np.random.default_rng(len(x.name)).permutation(x.to_numpy()))
    shuffled["tax"] = TABLE.tax
    for rule in model.encoder_.rules_:
        assert breaks(rule, shuffled.infer_objects()).any() and not breaks(rule, TABLE).any()
