import json
import secrets
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.metrics import accuracy_score, make_scorer

import boltztune as bt
from boltztune.results.reading import StoredStudy
from boltztune.search.objectives import OBJECTIVES
from tests.cli.helpers import command, result
from tests.search.helpers import SMALL_SPACE, noisy_prototypes, timeless

pytestmark = pytest.mark.usefixtures("without_report")


def compare(data, **settings):
    small = {"optimizers": "hs,pso", "runs": 2, "n_trials": 7, "space": SMALL_SPACE, "n_jobs": 1}
    return bt.compare(data, **small | settings)


def test_the_grid_has_equal_budgets_and_paired_splits(bits, tmp_path):
    data = {"first": bits, "second": bits[:100]}
    settings = {"kinds": ["rbm", "dbm"], "layers": [2], "algorithms": "cd,fpcd"}
    study = compare(data, out=tmp_path, **settings)
    results = study.results
    assert (study.n_searches, study.n_trials, study.n_failed) == (32, 32 * 7, 0)
    assert set(zip(results["kind"], results["layers"], strict=True)) == {("rbm", 1), ("dbm", 2)}
    assert (results.groupby(["dataset", "run"])["baseline_test"].nunique() == 1).all()
    assert results["baseline_test"].nunique() == 4
    assert results["seed"].nunique() == results["test_score"].nunique() == 32

    written = pd.read_csv(tmp_path / "results.csv")
    assert " ".join(written) == (
        "dataset kind layers algorithm optimizer run seed objective validation_score test_score "
        "baseline_test n_trials n_failed seconds best_params"
    )
    assert list(map(json.loads, written["best_params"])) == list(results["best_params"])
    assert np.allclose(written["test_score"], results["test_score"], rtol=1e-12)


def test_more_runs_optimizers_and_data_extend_a_study(bits, tmp_path):
    first = compare({"b": bits}, optimizers="pso", runs=1, out=tmp_path).results
    data = {"a": bits[:80], "b": bits}
    extended = compare(data, out=tmp_path).results
    assert_frame_equal(timeless(extended), timeless(compare(data).results))
    assert first["seconds"][0] in set(extended["seconds"])


def test_changes_that_would_make_a_study_unfair_are_refused(bits, tmp_path):
    before = compare({"a": bits}, out=tmp_path).results
    changes = {
        "trials = 7, not 8": {"n_trials": 8, "optimizers": "jade"},
        "seed": {"random_state": 5, "optimizers": "jade"},
        "test = 0.2, not 0.3": {"test": 0.3, "optimizers": "jade"},
        "other data than a": {"data": {"a": bits[1:]}},
        "hmcr": {"optimizers": {"hs": bt.OptimizerSpec.parse("hs", hmcr=0.5)}},
    }
    for message, change in changes.items():
        with pytest.raises(bt.InputError, match=message):
            compare(**{"data": {"a": bits}, "out": tmp_path} | change)
    assert_frame_equal(compare({"a": bits}, out=tmp_path).results, before)


def test_pauses_change_nothing(bits, monkeypatch):
    settings = {"layers": 2, "layerwise": True, "runs": 1, "n_trials": 13}
    whole = compare(bits, **settings).results
    monkeypatch.setattr("boltztune.running.coordinator.LONGEST_JOB", 0)
    assert_frame_equal(timeless(compare(bits, **settings, n_jobs=2).results), timeless(whole))


def test_an_optimizer_that_ignores_its_seed_still_finishes(bits, monkeypatch):
    class Unseeded:
        def __init__(self, problem):
            self.space = problem.space

        def ask(self):
            fraction = secrets.randbits(30) / 2**30
            return [{name: variable.from_unit(fraction) for name, variable in self.space.items()}]

        def tell(self, values):
            pass

    monkeypatch.setattr("boltztune.running.coordinator.LONGEST_JOB", 0)
    with pytest.warns(bt.BoltztuneWarning, match="starts again"):
        assert compare(bits, optimizers=[Unseeded], runs=2, n_jobs=2).n_trials == 14


def test_a_search_that_fails_does_not_stop_the_others(bits, tmp_path):
    def only_cd(model, X):
        return model.score(X) if model.algorithm == "cd" else np.nan

    with pytest.warns(bt.BoltztuneWarning, match="4 searches have no result.*returned nan"):
        study = compare(bits, algorithms="cd,pcd", objective=only_cd, out=tmp_path)
    assert study.n_failed == 4 * 7
    assert list(study.results["test_score"].isna()) == list(study.results["algorithm"] == "pcd")
    with pytest.raises(bt.InputError, match="returned nan"):
        compare(bits, algorithms="pcd", objective=only_cd)


def test_a_study_keeps_what_a_report_needs(tmp_path):
    compare("digits", optimizers="hs", layers=2, n_trials=3, out=tmp_path)
    with StoredStudy(tmp_path) as stored:
        first, second = stored.searches().index
        assert list(stored.datasets().iloc[0, 2:]) == [64, 1149, 288, 360]
        assert "boltztune.compare(['digits']" in stored.invocations()["command"][0]
        assert len(stored.scores(second)) == len(stored.trials(second)) == 3
        assert stored.space(first)["layer2__n_components"] == {"low": 2, "high": 12}
        history = stored.history(second)
        assert {"train_error", "validation_error", "pseudo_likelihood"} <= set(history)
        assert list(history["layer"]) == [1] * 8 + [2] * 8
        images = stored.images(first)
        assert images.originals.shape == images.reconstructions.shape == (10, 8, 8)
        width = stored.searches()["best_params"][first]["n_components"][0]
        assert images.filters.shape == (width, 8, 8)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kinds": "rbm", "layers": 2}, "one hidden layer"),
        ({"kinds": "vae"}, "Valid are: rbm"),
        ({"layers": "1,x"}, "layers is 'x'"),
        ({"algorithms": "pt"}, "Valid are: cd"),
        ({"runs": 0}, "runs is 0"),
        ({"runs": 10**9}, "limit"),
        ({"optimizers": ""}, "empty"),
        ({"layers": "1,2", "objective": "pseudo-likelihood"}, "all but the first"),
        ({"objective": "accuracy"}, "needs labels"),
        ({"algorithms": "cd", "space": SMALL_SPACE | {"algorithm": "pcd"}}, "Leave out one"),
    ],
)
def test_nonsense_is_refused_before_anything_is_written(bits, tmp_path, settings, message):
    with pytest.raises(bt.InputError, match=message):
        compare(bits, out=tmp_path / "out", **settings)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("optimisers = []", "unknown key 'optimisers'"),
        ("runs = 'many'", "runs: 'many' is of the wrong type"),
        ("[optimizers.mine]\nname = 'hs'\nhmcr = 7", "plan.toml: Optimizer 'hs'.*hmcr"),
        ("[[optimizers]]\nhmcr = 0.5", "lacks a name"),
        ("[space]\nmomentum = { low = 1, high = 0 }", "space, momentum.*empty"),
    ],
)
def test_a_bad_plan_says_where(tmp_path, text, message):
    (tmp_path / "plan.toml").write_text(text)
    with pytest.raises(bt.InputError, match=message):
        bt.read_plan(tmp_path / "plan.toml")


def test_a_label_is_set_apart_from_rows_in_memory():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((80, 5)) < 0.5, columns=list("abcde")).astype(int)
    frame["kind"] = frame["a"].map({0: "no", 1: "yes"})
    settings = {"optimizers": "random", "runs": 1, "n_trials": 2, "n_jobs": 1}
    study = bt.compare(frame[:60], test=frame[60:], label="kind", objective="accuracy", **settings)
    majority = frame["kind"][:60].mode()[0]
    assert study.results["baseline_test"].iloc[0] == (frame["kind"][60:] == majority).mean()
    with pytest.raises(bt.InputError, match="no column 'sort'"):
        bt.compare(frame, label="sort", **settings)


def negative_error(model, X):
    return -model.reconstruction_error(X)


def labelled_error(model, X, y):
    return -model.reconstruction_error(X[y == 0])


@pytest.mark.parametrize("objective", [*OBJECTIVES, negative_error, labelled_error])
def test_every_objective_serves_every_run(objective):
    space = SMALL_SPACE | ({"n_finetune_iter": 2} if objective == "accuracy" else {})
    settings = {"optimizers": "random", "space": space, "runs": 2, "n_trials": 1, "n_jobs": 1}
    if objective == "prediction":
        settings |= {"kinds": "rbm-classifier", "space": {"n_components": bt.Int(2, 4)}}
    results = bt.compare(noisy_prototypes(), objective=objective, **settings).results
    assert np.isfinite(results[["validation_score", "test_score", "baseline_test"]]).all(axis=None)


def test_another_scorer_or_order_of_the_space_is_refused(tmp_path):
    settings = {"optimizers": "random", "runs": 1, "n_trials": 1, "n_jobs": 1, "out": tmp_path}
    settings |= {"data": noisy_prototypes(), "space": SMALL_SPACE, "objective": negative_error}
    bt.compare(**settings)
    with pytest.raises(bt.InputError, match='objective = "negative_error", not "labelled_error"'):
        bt.compare(**settings | {"optimizers": "hs", "objective": labelled_error})
    with pytest.raises(bt.InputError, match="in the order n_components, learning_rate"):
        bt.compare(**settings | {"runs": 2, "space": dict(reversed(SMALL_SPACE.items()))})


@pytest.fixture
def labelled(tmp_path):
    X, y = noisy_prototypes()
    frame = pd.DataFrame(X).add_prefix("x")
    frame[:80].assign(kind=y[:80]).to_csv(tmp_path / "rows.csv", index=False)
    return tmp_path / "rows.csv", (frame[80:], y[80:])


@pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning")
def test_a_scorer_makes_classifiers_and_a_label_spares_rows_that_have_theirs(labelled, capsys):
    file, held = labelled
    settings = {"label": "kind", "test": held, "optimizers": "hs", "runs": 1, "n_trials": 2}
    own, named, made = (
        compare(file, objective=objective, **settings).results["test_score"].item()
        for objective in ("accuracy", "f1_micro", make_scorer(accuracy_score))
    )
    assert own == pytest.approx(named) == made
    flags = ["--label", "kind", "--objective", "f1_macro", "--out", file.parent / "run"]
    assert "majority class" in command(capsys, "train", file, *flags).out


def test_an_error_names_its_data_set(labelled):
    _, held = labelled
    with pytest.raises(bt.InputError, match=r"^bare: The objective accuracy needs labels"):
        compare({"whole": held, "bare": held[0]}, objective="accuracy")


@pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning")
def test_a_plan_may_hold_its_schema(labelled, capsys):
    file, _ = labelled
    plan = file.with_name("plan.toml")
    plan.write_text('[schema.columns]\nkind = "ignore"\nx0 = "ignore"\n')
    flags = ["--optimizers", "hs", "--runs", 1, "--trials", 1, "--jobs", 1]
    result(capsys, "compare", file, "--plan", plan, *flags, "--out", file.parent / "study")
    with closing(sqlite3.connect(file.parent / "study" / "study.sqlite")) as stored:
        assert "ignore" in stored.execute("SELECT settings FROM datasets").fetchone()[0]
