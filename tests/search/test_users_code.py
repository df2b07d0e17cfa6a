"""A search runs the user's own code, and a folder answers for no other."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import boltztune as bt
from tests.search.helpers import SMALL_SPACE

pytestmark = [
    pytest.mark.usefixtures("without_report"),
    pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning"),
]
LINE = {"space": {"x": bt.Float(-1, 1)}, "runs": 2, "n_trials": 5, "n_jobs": 1}


class Flipped(bt.RBM):
    """Learns the opposite of its rows, which no score can miss."""

    def fit(self, X, y=None, **options):
        self.n_seen_ = len(X)
        return super().fit(1 - X, **options)


@pytest.mark.parametrize("budget", [{"n_trials": 3, "space": SMALL_SPACE}, {"timeout": 0.5}])
def test_a_subclasss_fit_is_called(bits, tmp_path, budget):
    sparse_bits = bits * (np.arange(bits.shape[1]) < 2)
    for _ in ("searched", "read"):
        own = bt.tune(Flipped(), sparse_bits, out=tmp_path, **budget)
        assert own.best_model.n_seen_ == len(bits)
        assert own.trials["score"].min() > own.baseline_validation
    with pytest.raises(bt.InputError, match="not the one that made this folder"):
        bt.tune(type("Flipped", (bt.RBM,), {})(), sparse_bits, out=tmp_path, **budget)


def test_a_subclass_gets_a_raw_tables_units():
    frame = pd.DataFrame({"town": ["Oslo", "Rome", None] * 20, "car": ["y", "n"] * 30})
    model = bt.tune(Flipped(), frame, n_trials=2).best_model
    assert model.n_seen_ == 60 and model.impute(frame).notna().all(axis=None)


@pytest.mark.parametrize("optimizers", ["random", "hs"])
def test_a_changed_function_is_refused(tmp_path, optimizers):
    bt.compare({"f": lambda p: max(p["x"], 0)}, optimizers="random", out=tmp_path, **LINE)
    bt.compare({"f": lambda p: max(0, p["x"])}, optimizers=optimizers, out=tmp_path, **LINE)
    for changed in (lambda p: p["x"] ** 2, lambda p: 1 / 0):
        with pytest.raises(bt.InputError, match=r"scored .* and now gives.*another folder"):
            bt.compare({"f": changed}, optimizers=optimizers, out=tmp_path, **LINE)


def test_a_function_that_changes_far_from_its_minimum_is_refused(tmp_path):
    settings = LINE | {"optimizers": "random", "n_trials": 30, "out": tmp_path}
    bt.compare({"f": lambda p: p["x"] ** 2}, **settings)
    with pytest.raises(bt.InputError, match="not the one"):
        bt.compare({"f": lambda p: p["x"] ** 2 if p["x"] < 0.8 else -100}, **settings)


def test_a_noisy_function_resumes_until_it_changes_beyond_its_noise(tmp_path):
    rng = np.random.default_rng(0)
    for _ in range(3):
        bt.compare({"f": lambda p: rng.normal(p["x"], 0.01)}, out=tmp_path, **LINE)
    with pytest.raises(bt.InputError, match="not the one"):
        bt.compare({"f": lambda p: rng.normal(p["x"] + 1, 0.01)}, out=tmp_path, **LINE)


@pytest.mark.parametrize("how", [{}, {"layerwise": True}])
def test_another_scorer_of_the_same_name_is_refused(bits, tmp_path, how):
    def tune(factor):
        model = bt.DBN((4, 3), n_iter=2)
        scorer = lambda model, X: factor * model.score(X)  # noqa: E731
        return bt.tune(model, bits, objective=scorer, n_trials=4, out=tmp_path, **how)

    assert tune(1).validation_score == tune(1).validation_score
    with pytest.raises(bt.InputError, match="not the one"):
        tune(1.01)


def test_a_refit_remembers_how_the_file_was_read(tmp_path):
    frame = pd.DataFrame({"kg": [-999, *np.arange(39) / 2], "ward": np.arange(40) % 20})
    frame.to_csv(tmp_path / "a.csv", index=False)
    schema = {"columns": {"ward": "categorical"}, "min_count": 1}
    table = bt.read_table(tmp_path / "a.csv", missing=["-999"], schema=schema)
    tuned = bt.tune(bt.RBM(), table, n_trials=1, out=tmp_path / "run").best_model
    for model in (clone(tuned), bt.load(tmp_path / "run")):
        encoder = model.fit(frame).encoder_
        assert encoder.gap_counts_ == [1, 0] and encoder.columns_[1].type == "categorical"
