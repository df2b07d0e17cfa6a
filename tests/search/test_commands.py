import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import boltztune as bt
from boltztune.cli.app import run
from tests.search.helpers import noisy_prototypes


@pytest.fixture(autouse=True)
def folder_with_data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    values, classes = noisy_prototypes(150, 12)
    np.save("bits.npy", values)
    table = pd.DataFrame(np.where(values, "y", "n"), columns=list("abcdefghijkl"))
    table.assign(tree=np.array(["ash", "elm", "oak"])[classes]).to_csv("votes.csv", index=False)
    Path("space.toml").write_text("n_components = { low = 4, high = 12 }\nn_iter = 10")


@pytest.fixture
def command(capsys):
    def invoke(line, status=0):
        ended = run(line.split())
        printed = capsys.readouterr()
        assert ended == status, printed.err
        return json.loads(printed.out) if "--json" in line else printed

    return invoke


def names(folder):
    return {path.name for path in Path(folder).iterdir()}


def test_tune_needs_no_arguments_but_a_budget(command):
    result = command("tune --trials 4 --json")
    assert set(result) >= {
        *("best_params", "objective", "greater_is_better", "validation_score", "test_score"),
        *("baseline_validation", "baseline_test", "n_trials", "n_failed", "seconds"),
    }
    assert result["objective"] == "reconstruction"
    assert result["test_score"] < result["baseline_test"] / 2
    folder = Path("boltztune-digits")
    assert names(folder) >= {"model.safetensors", "trials.csv", "study.sqlite", "report.html"}
    assert len(pd.read_csv(folder / "trials.csv")) == 4
    model = bt.load(folder / "model.safetensors")
    assert result["best_params"].items() <= model.get_params().items()


def test_tune_on_a_table_says_what_it_did_and_keeps_earlier_results(command, without_report):
    first = command("tune votes.csv --space space.toml --trials 2")
    assert "for imputation" in first.err
    assert "baseline: column means" in first.out
    assert str(Path("boltztune-votes", "model.safetensors")) in first.out
    again = command("tune votes.csv --space space.toml --trials 2")
    assert again.out == first.out
    assert "holds this search already" in again.err
    assert "boltztune-votes-2" in command("tune votes.csv --space space.toml --trials 3").out


def test_tune_a_classifier(command, without_report):
    line = "tune votes.csv --label tree --objective accuracy --space space.toml --trials 2 --json"
    result = command(line)
    assert result["test_score"] > result["baseline_test"] + 0.3
    model = bt.load(Path(result["out"], "model.safetensors"))
    assert set(model.predict(pd.read_csv("votes.csv").drop(columns="tree"))) == {
        "ash",
        "elm",
        "oak",
    }


def test_train_takes_values_per_layer(command):
    np.save("test.npy", np.load("bits.npy")[:30])
    result = command(
        "train bits.npy --test test.npy --objective reconstruction --kind dbm --n-components 8,4 "
        "--learning-rate 0.1 --algorithm pcd --set n_joint_iter=1 --set shuffle=false --json"
    )
    model = bt.load("boltztune-bits/model.safetensors")
    assert [layer.components_.shape for layer in model.layers_] == [(8, 12), (4, 8)]
    assert (type(model), model.n_joint_iter, model.shuffle) == (bt.DBM, 1, False)
    assert result["test_score"] == pytest.approx(model.reconstruction_error(np.load("test.npy")))
    assert names("boltztune-bits") >= {"model.safetensors", "trials.csv", "history.csv"}
    (trial,) = pd.read_csv("boltztune-bits/trials.csv").itertuples()
    assert (trial.trial, trial.status, trial.layer2__n_components) == (1, "done", 4)
    assert trial.score == pytest.approx(result["test_score"])
    assert "boltztune-bits-2" in command("train bits.npy --test 0 --n-components 3").out


def test_compare_writes_its_tables_and_flags_override_a_plan(command):
    Path("plan.toml").write_text(
        'datasets = ["bits.npy"]\noptimizers = ["hs", "random"]\nspace = "space.toml"\n'
        'objective = "reconstruction"\nruns = 5\ntrials = 3'
    )
    result = command("compare --plan plan.toml --runs 2 --jobs 1 --out study --json")
    assert (result["n_searches"], result["n_trials"], result["n_failed"]) == (4, 12, 0)
    assert names("study") >= {"results.csv", "study.sqlite", "report.html"}
    assert {".tex", ".md"} <= {path.suffix for path in Path("study").rglob("*")}


def test_a_flag_selects_among_a_plans_labels(command, without_report):
    Path("plan.toml").write_text(
        'datasets = ["bits.npy"]\nobjective = "reconstruction"\nruns = 1\ntrials = 2\n'
        '[optimizers]\nforgetful = { name = "hs", hmcr = 0.5 }\nswarm = "pso"'
    )
    command("compare --plan plan.toml --optimizers forgetful,random --jobs 1 --out study")
    assert set(pd.read_csv("study/results.csv")["optimizer"]) == {"forgetful", "random"}


def test_a_plan_says_how_to_read_its_files(command, without_report):
    Path("plans").mkdir()
    Path("plans/schema.toml").write_text('[columns]\n0 = "ignore"\n1 = "ignore"')
    Path("plans/plan.toml").write_text(
        'datasets = ["../bits.npy"]\noptimizers = ["random"]\nschema = "schema.toml"\n'
        'objective = "reconstruction"\nruns = 1\ntrials = 2'
    )
    command("compare --plan plans/plan.toml --jobs 1 --out study")
    typed = pd.read_csv("study/results.csv")["test_score"][0]
    plan = bt.read_plan("plans/plan.toml")
    assert bt.compare(**plan, n_jobs=1).results["test_score"].iloc[0] == pytest.approx(typed)
    plain = bt.compare(**plan | {"schema": None}, n_jobs=1)
    assert plain.results["test_score"].iloc[0] != pytest.approx(typed)


def test_compare_prints_the_means(command, without_report):
    printed = command("compare bits.npy --optimizers hs,pso --trials 2 --runs 2 --jobs 1").out
    means = pd.read_csv("boltztune-compare/results.csv").groupby("optimizer")["test_score"].mean()
    rows = [line.split()[:2] for line in printed.splitlines()]
    assert all([name, f"{mean:.4g}"] in rows for name, mean in means.items())
    assert "(lower is better)" in printed


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("tune missing.csv", "missing.csv"),
        ("tune bits.npy --space missing.toml", "missing.toml"),
        ("tune bits.npy --trials 0", "--trials"),
        ("tune bits.npy --valid 0", "need validation rows"),
        ("tune bits.npy --test 1.5", "between 0 and 1"),
        ("tune bits.npy --kind rbm --layers 2", "one hidden layer"),
        ("tune bits.npy --optimizer best", "Valid are: auto"),
        ("tune bits.npy --algorithm pt", "pt"),
        ("tune bits.npy --device tpu", "tpu"),
        ("tune bits.npy --objective accuracy", "--label"),
        ("tune bits.npy --out bits.npy", "a file is in the way"),
        ("train bits.npy --space space.toml", "is a range"),
        ("train bits.npy --learning-rate fast", "learning_rate"),
        ("train bits.npy --n-components 5,5 --layers 3", "2 values for 3 layers"),
        ("train bits.npy --n-components 1000000000", "limit"),
        ("train bits.npy --set momentum", "no value"),
        ("compare bits.npy", "--optimizers"),
        ("compare bits.npy bits.npy --optimizers hs", "Two data sets"),
        ("reproduce hinton", "Valid are: quaternion-dbn"),
        ("reproduce quaternion-dbn --datasets digits", "Valid are: semeion"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(command, line, message):
    before = names(".")
    printed = command(line, status=2)
    assert printed.out == ""
    assert message in printed.err.splitlines()[-1]
    assert printed.err.splitlines()[-1].startswith("Error: ")
    assert names(".") == before


@pytest.mark.parametrize(("flag", "used"), [("", "pl"), ("--algorithm cd", "cd")])
def test_a_named_algorithm_is_kept_even_if_it_is_the_default(command, flag, used):
    command(f"tune bits.npy --objective pseudo-likelihood --trials 2 --out out {flag}")
    assert "algorithm" not in pd.read_csv("out/trials.csv")
    assert bt.load("out").algorithm == used
