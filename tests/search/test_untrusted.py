"""A likelihood that cannot be trusted says so, and wins no search."""

from dataclasses import replace

import numpy as np
import pytest

import boltztune as bt
from boltztune.models.generative import Generative

X = np.random.default_rng(0).random((200, 8)) < 0.3
SEARCH = {"objective": "likelihood", "optimizer": "random", "n_trials": 6, "random_state": 0}
SPACE = {"n_components": bt.Int(2, 3), "n_iter": 2}


def doubt(monkeypatch, is_doubtful):
    honest = Generative.log_likelihood

    def flattered(model, rows, **options):
        found = honest(model, rows, **options)
        if not is_doubtful(model, rows):
            return found
        return replace(found, value=found.value + 3, is_trusted=False)

    monkeypatch.setattr(Generative, "log_likelihood", flattered)


@pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning")
@pytest.mark.parametrize("algorithm", ["cd", "ptt"])
def test_the_best_score_does_not_win_unless_it_is_trusted(monkeypatch, algorithm):
    doubt(monkeypatch, lambda model, rows: model.n_components == 3)
    result = bt.tune(bt.RBM(), X, space=SPACE | {"algorithm": algorithm}, **SEARCH)
    assert result.best_params["n_components"] == 2
    assert result.trials.loc[result.trials["score"].idxmax(), "n_components"] == 3


@pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning")
def test_a_test_score_is_marked_in_the_terminal_and_the_report(monkeypatch, tmp_path, capsys):
    doubt(monkeypatch, lambda model, rows: len(rows) == 40 and model.n_iter)
    bt.tune(bt.RBM(), X, space=SPACE, test=0.2, out=tmp_path, verbose=True, **SEARCH)
    for text in (capsys.readouterr().err, (tmp_path / "report.html").read_text("utf-8")):
        assert "The test likelihood is not trusted" in text
