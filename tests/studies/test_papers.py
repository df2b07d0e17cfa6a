from dataclasses import replace

import numpy as np
import pytest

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
    study = bt.reproduce(paper, protocol=protocol, datasets="semeion", runs=1, n_trials=3, n_jobs=1)
    assert study.n_searches == len(published(paper)) / 3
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
    model = search.bench.fit_final(
        search.final_order({"n_components": (3, 3), "learning_rate": 0.3})
    )
    assert np.allclose(model.history_["learning_rate"], 2 * rates)


def test_the_second_papers_semeion_cells(papers_data):
    settings = {"datasets": "semeion", "optimizers": "ihs", "algorithms": "cd", "layers": 1}
    results = bt.reproduce("metaheuristic-dbm", **settings, runs=4, n_jobs=1).results
    measured = results.groupby(KEY)["test_score"].agg(["mean", "sem"])
    printed = published("metaheuristic-dbm").set_index(KEY)["test_score"][measured.index]
    assert len(measured) == 2
    assert ((measured["mean"] - printed).abs() < 0.003 + 3 * measured["sem"]).all()
