"""How a search tells a gain from luck, and what its report reads from the trials."""

import numpy as np
import pandas as pd
import pytest

import boltztune as bt
from boltztune.reports.search.account import outlook
from boltztune.reports.search.importance import LEAST_EXPLAINED, importance
from boltztune.results.records import Trial
from boltztune.search.data.splits import Split
from tests.search.helpers import noisy_prototypes

pytestmark = pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning")


def test_the_guess_is_left_for_a_gain_and_seldom_for_luck():
    X = noisy_prototypes(40, 8)[0]

    def leaves(seed, slope):
        def noisy(model, X):
            luck = np.random.default_rng([model.random_state, int(1e9 * model.momentum)]).normal()
            return -100 + luck + slope * model.momentum

        space = {"momentum": bt.Float(0, 0.9), "n_iter": 1, "n_components": 2}
        found = bt.tune(
            bt.RBM(), X, space=space, objective=noisy, n_trials=40, random_state=seed, n_jobs=1
        )
        return found.best_params["momentum"] != found.trials["momentum"][0]

    # The best of 40 is nearly never the guess. A t of 1 on four rounds comes by luck with 0.2, and
    # stopping early adds 0.03. The bound is three binomial deviations above that.
    assert sum(leaves(seed, 0) for seed in range(25)) <= 12
    assert all(leaves(seed, 100) for seed in range(5))


@pytest.mark.usefixtures("without_report")
@pytest.mark.parametrize("is_given", [False, True])
def test_on_a_small_table_the_paired_test_takes_other_validation_rows(monkeypatch, is_given):
    frame = pd.DataFrame(np.where(noisy_prototypes(100, 6)[0], "y", "n"), columns=list("abcdef"))
    folds, fold = [], Split.fold

    def watched(split, number):
        folds.append(number)
        other = fold(split, number)
        assert (len(other.train.rows), len(other.valid.rows)) == (80, 20)
        assert np.array_equal(
            other.valid.rows.values, split.train.rows.values[20 * number - 20 :][:20]
        )
        return other

    monkeypatch.setattr(Split, "fold", watched)
    space = {"learning_rate": bt.Float(1e-4, 1e-2, log=True), "n_components": bt.Int(2, 8)}
    validation = frame[:20] if is_given else 0.2
    bt.tune(
        bt.RBM(),
        frame,
        space=space | {"init_scale": bt.Float(0.1, 3)},
        n_trials=40,
        validation=validation,
        n_jobs=1,
    )
    assert folds[:4] == ([] if is_given else [1, 1, 2, 2])


def random_trials(score, n_trials, seed):
    rng, trials = np.random.default_rng(seed), []
    for number in range(1, n_trials + 1):
        point = {"a": 10 ** rng.uniform(-6, 0), "b": rng.random(), "c": rng.choice(["x", "y", "z"])}
        trials.append(Trial(number, point, score(point) + 0.3 * rng.normal(), "done", 0))
    return trials


def test_importance_names_the_cause_and_does_not_read_noise():
    def bowl(point):
        return (np.log10(point["a"]) + 3) ** 2 / 3 + (point["c"] == "y")

    found = importance(random_trials(bowl, 200, 0), sign=1)
    assert list(found.lost_without) == ["a", "c", "b"]
    assert found.lost_without["b"] < 0.02 < found.lost_without["c"]
    chance = [importance(random_trials(lambda _: 0, 55, seed), 1).explained for seed in range(100)]
    assert np.mean(np.array(chance) >= LEAST_EXPLAINED) <= 0.03
    assert importance(random_trials(bowl, 5, 0), 1) is None


def test_the_outlook_follows_the_evidence():
    def answer(scores, **schedule):
        trials = [Trial(n, {}, score, "done", 0) for n, score in enumerate(scores, 1)]
        return outlook(trials, schedule, "reconstruction", 1)

    falling, flat = np.linspace(2, 1, 20), np.ones(20)
    assert answer(falling).startswith("Perhaps")
    assert "unlikely" in answer(flat)
    assert "unlikely" in answer(falling, paired_test={"challenger_wins": False})
    assert "too few" in answer(falling[:3])
    assert answer(flat, steps=[{"is_kept": True, "gain": 0.05}]).startswith("Probably")
