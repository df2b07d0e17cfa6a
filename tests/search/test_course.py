"""How auto spends a timeout, on a clock that counts work, and how it tells a gain from luck."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import boltztune as bt
from boltztune.reports.course import outlook
from boltztune.reports.importance import LEAST_EXPLAINED, importance
from boltztune.results.reading import StoredStudy
from boltztune.results.records import Trial
from boltztune.running import jobs
from boltztune.search import bench, leaping, loop, setups, stretching, timing
from boltztune.search.bench import Bench
from boltztune.search.course import Course
from boltztune.search.workers import Workers
from boltztune.training.greedy import LayerStage
from tests.search.helpers import SMALL_SPACE, noisy_prototypes
from tests.search.interrupted import stopped_after

pytestmark = pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning")


@pytest.fixture
def clock(monkeypatch):
    """An epoch of 32 hidden units on 128 rows takes a tenth of a second."""
    now, train = [0.0], LayerStage._train

    def timed_train(stage, epoch):
        now[0] += stage._plan.n_hidden * len(stage._rows) / 2**15 * 0.8
        train(stage, epoch)

    monkeypatch.setattr(LayerStage, "_train", timed_train)
    for module in (bench, leaping, loop, timing, stretching, jobs):
        monkeypatch.setattr(module, "perf_counter", lambda: now[0])


def course_of(folder):
    with StoredStudy(folder) as stored:
        return stored.exhibits(stored.searches().index[0])["course"]


def tune_for_size(timeout, out, **settings):
    """Longer is better, and nothing else matters."""

    def length(model, X):
        return -1 / model.n_iter if len(model.history_) == model.n_iter else -2

    X = noisy_prototypes(160, 8)[0]
    settings = {"objective": length, "n_jobs": 1} | settings
    return bt.tune(bt.RBM(), X, timeout=timeout, out=out, **settings)


@pytest.mark.usefixtures("clock", "without_report")
def test_the_training_grows_with_the_timeout_and_fills_it(tmp_path):
    short, long = (tune_for_size(x, tmp_path / str(x)) for x in (300, 1200))
    assert 3 < long.best_params["n_iter"] / short.best_params["n_iter"] < 6
    assert 0.7 < short.seconds / 300 < 1.05 and 0.7 < long.seconds / 1200 < 1.05
    assert long.best_params["n_components"] <= 32
    assert not course_of(tmp_path / "1200")["ended_early"]


@pytest.mark.usefixtures("clock", "without_report")
def test_a_size_that_did_not_pay_for_the_guess_is_tried_for_another_winner(tmp_path):
    def length_or_width(model, X):
        return -1 - 9 / model.n_iter if model.centering else -1 / model.n_components

    X = noisy_prototypes(160, 32)[0]
    bt.tune(bt.RBM(), X, timeout=2400, objective=length_or_width, n_jobs=1, out=tmp_path)
    course = course_of(tmp_path)
    assert course["grown"]["width"] == 1 < course["grown"]["length"]
    steps = [(*x["factors"], x["is_kept"]) for x in course["stretches"]]
    assert steps[:2] == [("length", False), ("width", True)]


@pytest.mark.usefixtures("clock", "without_report")
def test_time_that_a_larger_size_cannot_use_goes_to_more_trials(tmp_path, monkeypatch):
    def plateau(model, X):  # which begins at the longest trial that this timeout allows
        shortfall = 30 / min(model.n_iter, 400) if len(model.history_) == model.n_iter else 2
        return -1 - shortfall - abs(np.log(model.learning_rate / 0.0317))

    found = tune_for_size(1200, tmp_path, objective=plateau)
    assert 0.7 < found.seconds / 1200 < 1.05
    assert_frame_equal(tune_for_size(1200, tmp_path, objective=plateau).trials, found.trials)
    monkeypatch.setattr(Course, "may_race_on", lambda *_: False)
    cut_short = tune_for_size(1200, None, objective=plateau)
    assert_frame_equal(cut_short.trials, found.trials[: cut_short.n_trials])
    assert found.validation_score > cut_short.validation_score


@pytest.mark.usefixtures("clock")
def test_one_worker_gives_the_last_size_to_the_final_model_alone_and_says_so(tmp_path, capsys):
    found = tune_for_size(300, tmp_path, verbose=True)
    leap = course_of(tmp_path)["leap"]
    assert found.validation_score == pytest.approx(
        -leap["factors"]["length"] / found.best_model.n_iter
    )
    assert leap["factors"]["length"] > 1.2
    for text in capsys.readouterr().err, (tmp_path / "report.html").read_text():
        assert "that of a smaller training" in " ".join(text.split())


@pytest.mark.usefixtures("clock", "without_report")
def test_a_spare_worker_validates_the_last_size(tmp_path, monkeypatch):
    monkeypatch.setattr(Workers, "count", lambda _: 2)
    found = tune_for_size(300, tmp_path)
    assert course_of(tmp_path)["leap"]["is_kept"] and not course_of(tmp_path)["caution"]
    assert found.validation_score == -1 / found.best_model.n_iter


@pytest.mark.usefixtures("clock", "without_report")
def test_a_last_size_that_does_worse_is_dropped(tmp_path):
    tried = tune_for_size(300, None).validation_score

    def cliff(model, X):
        score = -1 / model.n_iter if len(model.history_) == model.n_iter else -2
        return score if score <= tried else -3

    found = tune_for_size(300, tmp_path, objective=cliff)
    assert not course_of(tmp_path)["leap"]["is_kept"]
    assert found.validation_score == tried == -1 / found.best_model.n_iter


@pytest.mark.usefixtures("clock", "without_report")
@pytest.mark.parametrize("timeout", [10, 40])
def test_in_a_hurry_the_time_goes_into_one_training(tmp_path, timeout):
    guess = tune_for_size(None, None, n_trials=1).best_model.n_iter
    found = tune_for_size(timeout, tmp_path)
    assert found.n_trials == 1 and course_of(tmp_path)["is_hurried"]
    assert (found.best_model.n_iter > guess) == (timeout == 40)
    assert 0.7 < found.seconds / timeout < 1.05


@pytest.mark.usefixtures("without_report")
def test_with_no_time_a_density_is_still_trained_beyond_the_brief_trial():
    X = noisy_prototypes(160, 8)[0]
    found = bt.tune(bt.RBM(), X, objective="likelihood", timeout=1e-3, n_jobs=1)
    assert found.trials["n_iter"].max() <= 12
    assert found.best_model.n_iter > 48


@pytest.mark.usefixtures("clock", "without_report")
def test_the_training_on_all_rows_fits_the_timeout_where_trials_take_a_subset(monkeypatch):
    monkeypatch.setattr(setups, "_MOST_TRAINING_ROWS", 40)
    X = noisy_prototypes(2000, 8)[0]
    found = bt.tune(bt.RBM(algorithm="cd"), X, objective="imputation", timeout=100, n_jobs=1)
    assert 0.7 < found.seconds / 100 < 1.05


@pytest.mark.usefixtures("clock", "without_report")
@pytest.mark.parametrize("at", [2, 7])
def test_a_timed_search_retraces_its_course(tmp_path, at):
    whole = tune_for_size(1200, None)
    with stopped_after(at):
        tune_for_size(1200, tmp_path)
    resumed = tune_for_size(1200, tmp_path)
    assert whole.n_trials > at
    assert_frame_equal(resumed.trials, whole.trials)
    assert resumed.best_params["n_iter"] == pytest.approx(whole.best_params["n_iter"], rel=0.02)


@pytest.mark.usefixtures("clock", "without_report")
def test_a_resumed_race_keeps_the_trials_beyond_its_new_deadline(tmp_path, monkeypatch):
    whole = tune_for_size(1200, None)
    with stopped_after(whole.n_trials):
        tune_for_size(1200, tmp_path)
    # Fewer workers bring the deadline forward too, as they take longer over a table's companions.
    monkeypatch.setattr("boltztune.search.course._RACING_AT_LEAST", 0.01)
    assert_frame_equal(tune_for_size(1200, tmp_path).trials, whole.trials)


@pytest.mark.usefixtures("clock")
@pytest.mark.parametrize("space", [None, SMALL_SPACE])
def test_it_ends_early_and_says_so_where_nothing_can_be_gained(tmp_path, capsys, space):
    X, settings = noisy_prototypes(40, 8)[0], {"timeout": 1e5, "n_jobs": 1, "verbose": True}
    found = bt.tune(
        bt.RBM(n_iter=2), X, objective=lambda m, X: 1, space=space, out=tmp_path, **settings
    )
    assert found.seconds < 1e3
    assert "nothing left to gain" in capsys.readouterr().err
    assert "The search ended early" in (tmp_path / "report.html").read_text()


@pytest.mark.usefixtures("clock", "without_report")
def test_what_the_user_has_set_does_not_grow(bits):
    found = bt.tune(bt.RBM(n_iter=3), bits, timeout=100, n_jobs=1)
    assert found.best_model.n_iter == 3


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
def test_on_a_small_table_the_duel_takes_other_validation_rows(monkeypatch, is_given):
    frame = pd.DataFrame(np.where(noisy_prototypes(100, 6)[0], "y", "n"), columns=list("abcdef"))
    folds, fold_score = [], Bench.fold_score

    def watched(bench, order, fold):
        folds.append(fold)
        if fold:
            other = bench.split.fold(fold)
            assert (len(other.train.rows), len(other.valid.rows)) == (80, 20)
            assert np.array_equal(
                other.valid.rows.values, bench.split.train.rows.values[20 * fold - 20 : 20 * fold]
            )
        return fold_score(bench, order, fold)

    monkeypatch.setattr(Bench, "fold_score", watched)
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
    assert folds[:4] == ([0] * 4 if is_given else [1, 1, 2, 2])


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
    def answer(scores, **course):
        trials = [Trial(n, {}, score, "done", 0) for n, score in enumerate(scores, 1)]
        return outlook(trials, course, "reconstruction", 1)

    falling, flat = np.linspace(2, 1, 20), np.ones(20)
    assert answer(falling).startswith("Perhaps")
    assert "unlikely" in answer(flat)
    assert "unlikely" in answer(falling, duel={"challenger_wins": False})
    assert "too few" in answer(falling[:3])
    assert answer(flat, stretches=[{"is_kept": True, "gain": 0.05}]).startswith("Probably")
