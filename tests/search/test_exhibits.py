import numpy as np
import pytest

import boltztune as bt
from boltztune._errors import BoltztuneWarning
from boltztune.reports.blocks import Exhibit, Facts, Section
from boltztune.reports.search import diagnostics as presenting
from boltztune.results.reading import StoredStudy
from boltztune.search.diagnostics import collecting as exhibits

X = np.repeat(np.eye(3), 4, axis=1)[np.arange(90) % 3]


def stored(folder):
    with StoredStudy(folder) as study:
        found = study.exhibits(study.searches().index[0])
    return {name: content for name, content in found.items() if name not in ("schedule", "holds")}


@pytest.fixture
def made(monkeypatch):
    """Adds an exhibit of the number of test rows, and lists the times that it was made."""
    calls = []

    def count(model, split, on_step):
        calls.append(model)
        return {"rows": len(split.test.rows)}

    def present(content):
        return Exhibit([Section("Counted", [Facts([("Test rows", f"<{content['rows']}>")])])], {})

    monkeypatch.setattr(exhibits, "_MAKERS", {"count": count, "none": lambda *_: None})
    monkeypatch.setattr(presenting, "_PRESENTERS", {"count": present})
    return calls


def test_an_exhibit_is_made_of_the_final_model_and_shown_from_the_folder(made, tmp_path):
    result = bt.tune(bt.RBM(), X, n_trials=2, test=0.2, out=tmp_path)
    assert made == [result.best_model]
    assert stored(tmp_path) == {"count": {"rows": 18}}
    (tmp_path / "model.safetensors").unlink()
    assert "&lt;18&gt;" in bt.write_report(tmp_path).read_text()


def test_no_exhibit_is_made_that_nobody_would_see(made, tmp_path):
    bt.tune(bt.RBM(), X, n_trials=2, test=0.2)
    bt.compare(X, optimizers=["random"], runs=1, n_trials=2, out=tmp_path, n_jobs=1)
    assert not made


def test_a_failed_exhibit_does_not_cost_the_winner(monkeypatch, tmp_path):
    monkeypatch.setattr(exhibits, "_MAKERS", {"broken": lambda *_: 1 / 0, "fine": lambda *_: 1})
    with pytest.warns(BoltztuneWarning, match="broken.*ZeroDivisionError"):
        bt.tune(bt.RBM(), X, n_trials=2, out=tmp_path)
    assert stored(tmp_path) == {"fine": 1}
