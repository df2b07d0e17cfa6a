from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.special import expit

import boltztune as bt
from boltztune.results.records import SearchKey
from boltztune.studies import papers
from boltztune.studies.published import published
from boltztune.studies.study import Cell
from boltztune.tables import Dataset, Table

KEY = list(Cell._fields)


@pytest.fixture
def stand_ins(monkeypatch):
    """Small random images in the forms of the three data sets."""

    def images(n_rows, side, highest):
        values = np.random.default_rng(n_rows).integers(highest + 1, size=(n_rows, side**2))
        return Table(values.astype(np.uint8), image_shape=(side, side))

    sets = {
        "semeion": Dataset(replace(images(100, 4, 1), name="semeion")),
        "caltech101-silhouettes": Dataset(images(50, 4, 1), images(5, 4, 1), images(9, 4, 1)),
        "mnist": Dataset(images(150, 28, 255), None, images(7, 28, 255)),
    }
    monkeypatch.setattr(papers, "load_dataset", sets.get)
    return sets


def grid(paper, **settings):
    axes = ["datasets", "optimizers", "kinds", "layers", "algorithms", "n_trials", "timeout"]
    usual = {"protocol": "matched", "runs": 1, "device": "cpu", "random_state": 0}
    return papers.reproduction(paper, **dict.fromkeys(axes) | usual | settings)


def budgets(study, layers=1):
    return {cell.optimizer: t.n_trials for cell, t in study.cells.items() if cell.layers == layers}


@pytest.mark.parametrize("paper", papers.PAPERS)
def test_the_grid_is_the_published_one(stand_ins, paper):
    assert set(grid(paper).cells) == set(published(paper)[KEY].itertuples(index=False, name=None))


@pytest.mark.parametrize("protocol", papers.PROTOCOLS)
@pytest.mark.parametrize("paper", papers.PAPERS)
def test_every_cell_runs(stand_ins, paper, protocol):
    """The protocols share the grid, so only one of them runs it at every depth."""
    layers = (1, 2, 3) if protocol == "historical" else (2,)
    effort = {"runs": 1, "n_trials": 3, "n_jobs": 1}
    study = bt.reproduce(paper, protocol=protocol, datasets="semeion", layers=layers, **effort)
    n_printed = (~study.results["optimizer"].str.contains("/")).sum()  # the others are controls
    assert n_printed == len(published(paper)) / 9 * len(layers)
    assert study.n_failed == 0
    assert study.results["test_score"].between(0.2, 0.6).all()  # 0.25 is the best on noise


def test_budgets(stand_ins):
    first = budgets(grid("quaternion-dbn"), layers=3)
    assert first.pop("pso") == 255
    assert set(first.values()) == {55}
    second = budgets(grid("metaheuristic-dbm"))
    assert (second.pop("ihs"), second.pop("cs")) == (55, 105)
    assert set(second.values()) == {255}
    assert budgets(grid("quaternion-dbn", protocol="printed"), layers=3)["hs"] == 3 * 55
    assert set(budgets(grid("quaternion-dbn", n_trials=40)).values()) == {40}


@pytest.mark.parametrize(
    ("protocol", "rates", "step", "encoding", "n_stages"),
    [
        ("matched", [0.3, *np.linspace(0.82, 0.18, 9)], 2, "quaternion", 1),
        ("printed", [0.3] * 10, 1, "quaternion-norm", 2),
    ],
)
def test_the_protocols_differ_as_documented(stand_ins, protocol, rates, step, encoding, n_stages):
    study = grid("quaternion-dbn", protocol=protocol)
    search = study.search(SearchKey("mnist", "dbn", 2, "pcd", "qhs", 1))
    assert (search.task.optimizer.encoding, search.task.optimizer.preset) == (encoding, "paper")
    assert len(search.stages) == n_stages
    pixels = stand_ins["mnist"].test.values.reshape(-1, 28, 28)[:, ::step, ::step]
    assert np.array_equal(search.split.test.rows.dense(), pixels.reshape(7, -1) > 127)
    assert len(search.split.train.rows) == 3
    assert search.split.valid is search.split.train
    model = search.evaluator.fit_for(
        search.final_request({"n_components": (3, 3), "learning_rate": 0.3})
    )
    assert np.allclose(model.history_["learning_rate"], 2 * rates)


def test_the_first_papers_two_trainers(stand_ins):
    study = grid(
        "quaternion-dbn", protocol="historical", optimizers="hs,qhs,hs/later,qhs/2015,random"
    )
    assert list(budgets(study).values()) == [55, 55, 55, 55, 1]
    for label, scale in {"hs": 20 / 30, "qhs": 1, "hs/later": 1, "qhs/2015": 20 / 30}.items():
        search = study.search(SearchKey("semeion", "dbn", 1, "cd", label, 1))
        point = dict.fromkeys(search.space.variables, 0.3) | {next(iter(search.space.variables)): 3}
        model = search.evaluator.fit(search.trial_request(1, point))
        rates = scale * np.array([0.3, *np.linspace(0.82, 0.18, 9)])
        assert np.allclose(model.history_["learning_rate"], rates) and model.init_scale == 0.01
        assert search.task.optimizer.encoding == ("quaternion-sine" if "q" in label else "real")
    with pytest.raises(bt.InputError, match="only the protocol historical"):
        grid("quaternion-dbn", protocol="matched", optimizers="hs/later")


def test_the_second_papers_deep_dbms_follow_the_authors_formulas(stand_ins):
    study = grid("metaheuristic-dbm", protocol="historical")
    assert (budgets(study)["cs"], budgets(study)["fa"]) == (5, 55)
    search = study.search(SearchKey("caltech101-silhouettes", "dbm", 2, "pcd", "ihs", 1))
    settings = {"n_components": (3, 2), "weight_decay": 0.01, "learning_rate": 0.3}
    model = search.evaluator.fit(search.final_request(settings))
    assert model.algorithm == "cd"
    (W1, a1, b1), (W2, a2, b2) = model.fitted_.network.layers
    assert not np.allclose(b1, a2)
    v = search.split.test.rows.dense()
    h1 = expit(expit(expit(v @ W1 + b1) @ W2 + b2) @ W2.T + v @ W1 + 2 * a2)
    error = np.mean((expit(h1 @ W1.T + a1) - v) ** 2)
    assert search.objective.score(model, search.split.test) == pytest.approx(error, rel=1e-5)

    def by_state(below, W, a, b, up, down):
        """Return the mean and the variance of a layer's error, over all hidden states."""
        states, on = np.array(list(product((0, 1), repeat=len(b)))), expit(up * below @ W + b)
        chances = np.where(states, on[:, None], 1 - on[:, None]).prod(2)
        errors = ((expit(down * states @ W.T + a) - below[:, None]) ** 2).mean(2)
        means = (chances * errors).sum(1)
        return means.mean(), ((chances * errors**2).sum(1) - means**2).mean() / len(below)

    v = search.split.train.rows.dense()
    layers = by_state(v, W1, a1, b1, 2, 1), by_state(expit(2 * v @ W1 + b1), W2, a2, b2, 1, 2)
    mean, variance = np.sum(layers, axis=0)
    assert abs(search.objective.score(model, search.split.valid) - mean) < 4 * variance**0.5


def test_the_report_says_what_stands_behind_the_labels(stand_ins, tmp_path):
    settings = {"datasets": "semeion", "optimizers": "ihs", "kinds": "dbm", "layers": 1, "runs": 2}
    bt.reproduce(
        "metaheuristic-dbm", protocol="historical", n_trials=2, n_jobs=1, out=tmp_path, **settings
    )
    page = (tmp_path / "report.html").read_text()
    assert all(
        x in page for x in ("Trained with cd.", "[0.19025 ± 0.00089]", "The algorithms under ihs")
    )


def test_the_first_papers_semeion_cells(papers_data):
    settings = {"datasets": "semeion", "optimizers": "hs,qhs", "algorithms": "cd", "layers": 1}
    results = bt.reproduce(
        "quaternion-dbn", protocol="historical", **settings, runs=3, n_jobs=1
    ).results
    means = results.groupby("optimizer")["test_score"].mean()
    assert means[["hs", "qhs"]].tolist() == pytest.approx([0.2128, 0.2095], abs=0.002)


def test_the_second_papers_semeion_cells(papers_data):
    settings = {"datasets": "semeion", "optimizers": "ihs", "algorithms": "cd", "layers": 1}
    results = bt.reproduce("metaheuristic-dbm", **settings, runs=4, n_jobs=1).results
    measured = results.groupby(KEY)["test_score"].agg(["mean", "sem"])
    printed = published("metaheuristic-dbm").set_index(KEY)["test_score"][measured.index]
    assert len(measured) == 2
    assert ((measured["mean"] - printed).abs() < 0.003 + 3 * measured["sem"]).all()
