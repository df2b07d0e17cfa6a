import math
import pickle

import optuna
import pytest

import boltztune as bt
from boltztune.optimizers.registry import ALIASES, OPTIMIZERS

Sampler = bt.integrations.optuna.Sampler


class Recorder:
    """Asks for three known points at a time and keeps what it is told."""

    def __init__(self, problem, log):
        self.problem, self.log = problem, log

    def ask(self):
        return [{n: d.from_unit(u) for n, d in self.problem.space.items()} for u in (0, 0.5, 1)]

    def tell(self, values):
        self.log.append((self.problem.n_trials, values))


def mixed(trial):
    x = trial.suggest_float("x", 1e-4, 1, log=True)
    n = trial.suggest_int("n", 1, 9)
    trial.suggest_int("even", 2, 10, step=2)
    trial.suggest_float("tenths", 0.1, 0.7, step=0.1)
    trial.suggest_int("fixed", 3, 3)
    kind = trial.suggest_categorical("kind", ["a", None, 2])
    return math.log10(x / 0.01) ** 2 + (n - 7) ** 2 + (kind is not None)


def bowl(trial):
    return (trial.suggest_float("x", -5, 5) - 1) ** 2 + (trial.suggest_float("y", -5, 5) + 2) ** 2


def study_of(objective, n_trials, sampler, direction="minimize", **options):
    study = optuna.create_study(sampler=sampler, direction=direction)
    study.optimize(objective, n_trials, **options)
    return study


def asked(study):
    return [trial.params for trial in study.trials]


@pytest.mark.parametrize("name", [*OPTIMIZERS, *ALIASES, "pso:octonion@paper"])
def test_every_optimizer_serves_every_kind_of_variable(name):
    first, again, other = (study_of(mixed, 14, Sampler(name, 14, seed)) for seed in (1, 1, 2))
    assert asked(first) == asked(again) != asked(other)
    for params in asked(first):
        assert 1e-4 <= params["x"] <= 1
        assert type(params["n"]) is int
        assert params["even"] in (2, 4, 6, 8, 10)
        assert round(params["tenths"] * 10, 9) in range(1, 8)


def test_values_come_back_in_order_with_failed_and_pruned_trials_as_the_worst():
    def objective(trial):
        x = trial.suggest_float("x", 0, 8)
        if trial.number == 4:
            raise optuna.TrialPruned
        if trial.number == 5:
            raise KeyError
        return x

    log = []
    study_of(objective, 7, Sampler(Recorder, 7, log=log), "maximize", catch=[KeyError])
    assert log == [(6, [0, -4, -8]), (6, [math.inf, math.inf, -8])]


def test_trials_may_finish_in_any_order_and_surplus_ones_are_random():
    log = []
    study = study_of(bowl, 1, Sampler(Recorder, log=log))
    trials = [study.ask() for _ in range(4)]
    with pytest.warns(bt.BoltztuneWarning, match="started meanwhile are random"):
        xs = [trial.suggest_float("x", -5, 5) for trial in trials]
    for trial, x in reversed(list(zip(trials, xs, strict=True))):
        study.tell(trial, x)
    assert log == [(54, [-5, 0, 5])]


@pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning")
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_it_optimizes(n_jobs):
    # Random search gets this close in 150 trials with probability 0.05.
    assert study_of(bowl, 150, Sampler("auto", 150), n_jobs=n_jobs).best_value < 0.01


def test_conditional_variables_and_changing_ranges():
    def objective(trial):
        if trial.suggest_categorical("deep", [False, True]):
            top = trial.suggest_float("top", 1, 10)
            below = trial.suggest_float("below", 0, top)
            assert below <= top
            return abs(top - 6) + abs(below - 2)
        return 9 + trial.suggest_float("flat", 0, 1)

    assert study_of(objective, 100, Sampler("auto", 100)).best_value < 0.3


def test_a_pickled_sampler_goes_on_and_a_new_one_does_not_repeat_trials():
    study = study_of(bowl, 9, Sampler("pso", 30))
    resumed = pickle.loads(pickle.dumps(study))
    resumed.optimize(bowl, 21)
    assert asked(resumed) == asked(study_of(bowl, 30, Sampler("pso", 30)))
    study.sampler = Sampler("pso", 30)
    study.optimize(bowl, 5)
    assert not any(params in asked(study)[:9] for params in asked(study)[9:])


def test_an_enqueued_trial_takes_no_candidate():
    study = study_of(bowl, 1, Sampler(Recorder, log=[]))
    study.enqueue_trial({"x": 1, "y": 1})
    study.optimize(bowl, 2)
    assert asked(study)[1:] == [{"x": 1, "y": 1}, {"x": -5, "y": -5}]


def test_mistakes_are_explained():
    with pytest.raises(bt.InputError, match="Valid are: auto"):
        Sampler("harmony")
    with pytest.raises(bt.InputError, match="one objective"):
        optuna.create_study(sampler=Sampler(), directions=["minimize"] * 2).ask()
